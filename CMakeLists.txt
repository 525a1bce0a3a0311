cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(AnatomyKit)

# For the catalogue, these three must be the addresses at which the files are published.
set(EXTENSION_HOMEPAGE "README.md" CACHE STRING "The extension's home page")
set(EXTENSION_ICONURL "AnatomyKit.png" CACHE STRING "The extension's icon")
set(EXTENSION_SCREENSHOTURLS "docs/images/slicer.png" CACHE STRING "Pictures of the extension")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "AnatomyKit contributors")
set(EXTENSION_DESCRIPTION "Label ten scans, and segment the eleventh in seconds on a laptop. For research use.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Builds the module in the current folder from <name>.py and everything in the given folders.
function(anatomykit_module name)
  list(TRANSFORM ARGN APPEND "/*" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE resources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${patterns})
  list(FILTER resources EXCLUDE REGEX "(^|/)(__pycache__/|\\.)")
  set(scripts ${resources})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${name}.py ${scripts} RESOURCES ${resources} WITH_GENERIC_TESTS)
endfunction()

add_subdirectory(AnatomyKitCore)
add_subdirectory(MultiAtlasSeg)
add_subdirectory(VertebraID)
add_subdirectory(KidneyLesion)
add_subdirectory(LVSnake)
add_subdirectory(SeptumShape)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
