/* `filtered CALL ANSWER COMMAND...` runs a command under a seccomp filter. The call is process_vm_readv or
 * sched_setaffinity, and the answer is to refuse, to kill, or to ignore it as if it had worked. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **words)
{
    if (count < 4)
        return 2;
    unsigned call = strcmp(words[1], "process_vm_readv") == 0 ? SYS_process_vm_readv : SYS_sched_setaffinity;
    unsigned answer = strcmp(words[2], "kill") == 0     ? SECCOMP_RET_KILL_PROCESS
                      : strcmp(words[2], "refuse") == 0 ? SECCOMP_RET_ERRNO | EPERM
                                                        : SECCOMP_RET_ERRNO;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
        return 99;
    return execvp(words[3], words + 3);
}
