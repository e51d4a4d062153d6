project(
  'cyboost',
  'c',
  'cython',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'cyboost',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_kernels', '__pycache__'],
)
subdir('cyboost/_kernels')
