cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)

checked = get_option('checks').to_string('True', 'False')
cython_args = [
  '-Xlanguage_level=3,cdivision=True,wraparound=False,auto_pickle=False',
  '-Xboundscheck=@0@,initializedcheck=@0@'.format(checked),
]
if '@0@'.format(py.get_variable('Py_GIL_DISABLED', 0)) == '1'
  cython_args += '-Xfreethreading_compatible=True'
endif

# A fused multiply-add rounds differently, and that would change which of two equal splits wins.
prefix = cc.get_id() == 'clang-cl' ? '/clang:' : ''
c_args = []
foreach flag : ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']
  c_args += prefix + flag
endforeach
c_args += '-DCYBOOST_DEBUG=@0@'.format(get_option('checks').to_int())

# The builder's time on shallow trees varies by 5% with where its short loops fall in cache lines.
# On Arm the padding would be up to 15 instructions before each loop.
own_args = {}
if host_machine.cpu_family() == 'x86_64'
  own_args += {'builder': cc.get_supported_arguments('-falign-loops=64')}
endif

instruction_sets = {'baseline': []}
if host_machine.system() in ['windows', 'cygwin'] and cc.get_id() == 'gcc'
  # GCC there spills AVX registers to a stack that it has not aligned for them.
  own_args += {'cpu': ['-DCYBOOST_NO_AVX2']}
elif host_machine.cpu_family() == 'x86_64'
  # The few AVX2 processors without prefetchw ignore it.
  instruction_sets += {'avx2': ['-mavx2', '-mprfchw']}
endif

# By folder. The second list of each is built once for each instruction set.
kernels = {
  'adaboost': [[], ['reweight', 'stump_search']],
  'common': [['cpu', 'spin_worker'], []],
  'data': [['level_scores', 'rank_encode'], ['bin_encode', 'float32_cast']],
  'gradient': [[], ['line_search', 'scores', 'subsample']],
  'inspect': [
    ['impurity_importance', 'permutation_importance'],
    ['background_shap', 'grid_walk', 'tree_shap'],
  ],
  'predict': [
    ['flatten', 'leaf_quantiles', 'plan_tops'],
    ['apply_tree', 'predictor', 'weighted_median'],
  ],
  'random': [[], ['mt19937', 'weighted_resample']],
  'storage': [['bitmask_compress', 'tree_codec'], ['narrowing']],
  'tree': [['pruning'], ['builder']],
}

py.install_sources('__init__.py', subdir: 'cyboost/_kernels')

# Cython's code for memoryviews, once. In each module it would take longer to build than the kernel.
py.extension_module(
  'memory_views',
  custom_target(
    output: 'memory_views.c',
    command: [meson.get_compiler('cython').cmd_array(), cython_args, '--generate-shared', '@OUTPUT@'],
  ),
  c_args: c_args,
  limited_api: '3.11',
  subdir: 'cyboost/_kernels/common',
  install: true,
)
cython_args += ['--shared', 'cyboost._kernels.common.memory_views']

foreach folder, lists : kernels
  destination = 'cyboost/_kernels' / folder
  py.install_sources(folder / '__init__.py', subdir: destination)

  modules = {}
  foreach kernel : lists[0] + lists[1]
    py.install_sources(folder / kernel + '.pyi', subdir: destination)
    if kernel in lists[0]
      modules += {kernel: [kernel, []]}
    else
      foreach name, flags : instruction_sets
        modules += {f'@kernel@_@name@': [kernel, flags]}
      endforeach
    endif
  endforeach

  foreach module, recipe : modules
    py.extension_module(
      module,
      folder / recipe[0] + '.pyx',
      cython_args: cython_args + ['--module-name', f'cyboost._kernels.@folder@.@module@'],
      c_args: c_args + recipe[1] + own_args.get(recipe[0], []),
      include_directories: 'common',
      dependencies: libm,
      limited_api: '3.11',
      subdir: destination,
      install: true,
    )
  endforeach
endforeach
