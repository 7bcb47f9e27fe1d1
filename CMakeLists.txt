cmake_minimum_required(VERSION 3.29)
project(tarn VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Designated initializers leave out what should keep its default.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
# RPATH, unlike RUNPATH, wins over LD_LIBRARY_PATH and covers the libraries' own dependencies.
add_link_options(LINKER:--disable-new-dtags LINKER:--as-needed)

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/library_order.cmake)
add_subdirectory(src)
add_subdirectory(tests)
include(cmake/install.cmake)
