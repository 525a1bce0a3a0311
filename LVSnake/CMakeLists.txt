anatomykit_module(LVSnake LVSnakeLib Resources)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT LVSnake.py)
endif()
