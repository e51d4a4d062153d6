cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)

checked = get_option('boundscheck').to_string('True', 'False')
cython_args = [
  '-Xlanguage_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-Xboundscheck=@0@,initializedcheck=@0@'.format(checked),
]
# A fused multiply-add rounds differently, and that would change which of two equal splits wins.
c_args = cc.get_supported_arguments('-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math')

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  # The few AVX2 processors without prefetchw ignore it.
  instruction_sets += {'avx2': ['-mavx2', '-mprfchw']}
endif

plain_kernels = [
  'cpu', 'helper', 'importance', 'layout', 'pack', 'permute', 'prune', 'quantile', 'rank',
  'squeeze',
]
vector_kernels = [
  'grow', 'median', 'predict', 'resample', 'reweight', 'scan', 'shap', 'stump', 'twister', 'walk',
]

modules = {}
foreach kernel : plain_kernels
  modules += {kernel: [kernel, []]}
endforeach
foreach kernel : vector_kernels
  foreach name, flags : instruction_sets
    modules += {f'@kernel@_@name@': [kernel, flags]}
  endforeach
endforeach

foreach module, recipe : modules
  py.extension_module(
    module,
    recipe[0] + '.pyx',
    cython_args: cython_args + ['--module-name', f'cyboost._kernels.@module@'],
    c_args: c_args + recipe[1],
    dependencies: libm,
    limited_api: '3.11',
    subdir: 'cyboost/_kernels',
    install: true,
  )
endforeach

py.install_sources('__init__.py', subdir: 'cyboost/_kernels')
foreach kernel : plain_kernels + vector_kernels
  py.install_sources(kernel + '.pyi', subdir: 'cyboost/_kernels')
endforeach
