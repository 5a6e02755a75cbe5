project('example', 'cpp', 'cuda')

executable(
  'program',
  '../sources/main.cpp',
  '../sources/scale.cu',
  cuda_args: ['-gencode=arch=compute_120,code=sm_120'],
  dependencies: dependency('cuda', version: '>=11', modules: ['cudart_static']),
)
