project(
  'cyboost',
  'c',
  'cython',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.4',
  # Free-threaded Python has no limited API, so only the wheels that are meant to travel ask for it.
  default_options: ['buildtype=release', 'c_std=c11', 'python.allow_limited_api=false'],
)

if not meson.get_compiler('c').compiles(
  'typedef float floats __attribute__((vector_size(16)));',
  name: 'vector types',
)
  error(
    'cyboost needs the vector types of GCC or Clang, which this C compiler lacks.',
    'On Windows, install Visual Studio\'s "C++ Clang tools" and set CC=clang-cl.',
  )
endif

py = import('python').find_installation(pure: false)

# Bytecode, an editor's backups and whatever else lies among the sources stay out of the wheel.
list_strays = '''
import pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*"):
    if path.suffix not in (".py", ".typed"):
        print(path.relative_to(sys.argv[1]).as_posix())
'''
strays = run_command(py, '-c', list_strays, meson.current_source_dir() / 'cyboost', check: true)
install_subdir(
  'cyboost',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_kernels'],
  exclude_files: strays.stdout().splitlines(),
)
subdir('cyboost/_kernels')
