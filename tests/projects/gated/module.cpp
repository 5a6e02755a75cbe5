// Calls into PyTorch through one of its small headers. <torch/extension.h> would take a minute to compile.
#include <Python.h>
#include <c10/core/Device.h>

extern "C" __attribute__((weak)) const char *scale_status();

static PyObject *device(PyObject *, PyObject *) {
  const bool has_kernel = scale_status && scale_status();
  return PyUnicode_FromString(c10::Device(has_kernel ? "cuda:0" : "cpu").str().c_str());
}

static PyMethodDef functions[] = {{"device", device, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gated", nullptr, -1, functions};

PyMODINIT_FUNC PyInit_gated() { return PyModule_Create(&definition); }
