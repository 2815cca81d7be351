# The manual pages and the shells' completions, which the program makes from its option tables.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "The program cannot run here, so there are no manual pages and no completions")
  return()
endif()

set(bash share/bash-completion/completions)
set(zsh share/zsh/site-functions)
set(fish share/fish/vendor_completions.d)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/${fish}/gputally.fish
  COMMAND ${CMAKE_COMMAND} -E remove_directory share
  COMMAND ${CMAKE_COMMAND} -E make_directory share/man ${bash} ${zsh} ${fish}
  COMMAND gputally help --manual share/man/man1
  COMMAND gputally help --completion bash > ${bash}/gputally
  COMMAND gputally help --completion zsh > ${zsh}/_gputally
  COMMAND gputally help --completion fish > ${fish}/gputally.fish
  # These shells load a command's completions from the file of its name.
  COMMAND ${CMAKE_COMMAND} -E create_symlink gputally ${bash}/nvprof
  COMMAND ${CMAKE_COMMAND} -E create_symlink gputally.fish ${fish}/nvprof.fish
  DEPENDS gputally COMMENT "Writing the manual pages and completions" VERBATIM)
add_custom_target(manual ALL DEPENDS ${PROJECT_BINARY_DIR}/${fish}/gputally.fish)

install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ TYPE DATA)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION ${wheel_data} ${in_wheel}
  PATTERN nvprof EXCLUDE PATTERN nvprof.fish EXCLUDE)
