ARCH = 120

program: ../sources/main.cpp scale.o
	$(CXX) -isystem $(CUDA_HOME)/include $^ -L$(CUDA_HOME)/lib64 -Wl,-rpath,$(CUDA_HOME)/lib64 -lcudart -o $@

scale.o: ../sources/scale.cu
	$(CUDA_HOME)/bin/nvcc -gencode arch=compute_$(ARCH),code=sm_$(ARCH) -c $< -o $@
