cmake_minimum_required(VERSION 3.16)
project(etw VERSION 1.0.0 DESCRIPTION "ETW's provider calls for Linux" LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# These are installed apart, where only this library's users see a windows.h.
set(win32_headers include/evntrace.h include/windows.h include/winmeta.h)
set(win32_dir ${CMAKE_INSTALL_INCLUDEDIR}/etw/win32)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(etw_objects OBJECT ${sources})
target_include_directories(etw_objects PRIVATE include)
target_compile_options(etw_objects PRIVATE -Wall -Wextra -pedantic -fno-plt)
target_link_libraries(etw_objects PRIVATE Threads::Threads)
set_target_properties(etw_objects PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON)

add_library(etw SHARED $<TARGET_OBJECTS:etw_objects>)
add_library(etw_static STATIC $<TARGET_OBJECTS:etw_objects>)
# Binding at load keeps the dynamic linker out of signal handlers.
target_link_options(etw PRIVATE LINKER:-z,now)
set_target_properties(etw PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(etw_static PROPERTIES OUTPUT_NAME etw)
foreach(library etw etw_static)
  add_library(etw::${library} ALIAS ${library})
  target_link_libraries(${library} PRIVATE Threads::Threads)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}> $<INSTALL_INTERFACE:${win32_dir}>)
endforeach()

install(TARGETS etw etw_static EXPORT etw)
install(FILES include/evntprov.h TYPE INCLUDE)
install(DIRECTORY include/etw TYPE INCLUDE)
install(FILES ${win32_headers} DESTINATION ${win32_dir})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/etw)
write_basic_package_version_file(etwConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT etw NAMESPACE etw:: FILE etwTargets.cmake DESTINATION ${package_dir})
install(FILES etwConfig.cmake ${PROJECT_BINARY_DIR}/etwConfigVersion.cmake DESTINATION ${package_dir})

# Paths go by the file's own place, so that `cmake --install --prefix` can choose another.
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(etw.pc.in etw.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/etw.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
