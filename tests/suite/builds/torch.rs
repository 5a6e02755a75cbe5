use super::Build;
use crate::assert_has;
use crate::support::{Run, tools};

const LOAD: &str = "rm -rf extensions; python torch/load.py";

pub fn with_torch(version: &str, list: &str) -> Build {
    let build = Build::new(version).with_programs(tools::cached("torch").join("bin"));
    let extensions = build.sandbox.path("extensions");
    // PyTorch looks for headers where conda's toolkit has none, so a user has had to add them.
    let headers = tools::cuda(version).join("targets/x86_64-linux/include");
    build.with("TORCH_CUDA_ARCH_LIST", list).with("TORCH_EXTENSIONS_DIR", extensions).with("CPATH", headers)
}

#[test]
#[ignore = "tests/run.sh builds"]
fn load_with_a_list_that_is_too_new_or_too_old() {
    for (list, images) in [("12.0", "sm_90 compute_90"), ("3.7+PTX;7.5", "sm_75 compute_50")] {
        let build = with_torch("12.4", list).with("PYTORCH_NVCC", tools::nvcc("12.4"));
        assert_has!(build.is_mended(LOAD).stdout, "cudaSuccess");
        build.assert_holds("extensions/scale/scale.so", images);
    }
}

#[test]
#[ignore = "tests/run.sh builds"]
fn several_ranks_load_one_extension_at_once() {
    let build = with_torch("12.4", "12.0");
    assert_has!(build.direct(LOAD).fails().stderr, "Unsupported gpu architecture");
    let ranks = "rm -rf extensions; seq 4 | xargs -P 4 -I {} nvcc-shim run -- python torch/load.py";
    assert_eq!(build.direct(ranks).env_remove("CPATH").ok().stdout.matches("cudaSuccess").count(), 4);
    build.assert_holds("extensions/scale/scale.so", "sm_90 compute_90");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn pip_install() {
    let build = with_torch("12.4", "12.0");
    let done = build.is_mended(
        "cp sources/scale.cu torch; rm -rf torch/build
        pip install --no-build-isolation --no-index --target site ./torch; mv site/scale.*.so scale.so",
    );
    // pip hides the notice, which is why there is a log.
    assert!(!done.both().contains("has no sm_120"));
    build.assert_holds("scale.so", "sm_90 compute_90");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn deepspeeds_fused_adam() {
    let wheels = tools::site_packages(&tools::cached("torch")).join("nvidia");
    let mut headers = ["cublas", "cusparse", "cusolver"].map(|library| wheels.join(library).join("include")).to_vec();
    headers.push(tools::cuda("12.4").join("targets/x86_64-linux/include"));
    let build = with_torch("12.4", "12.0").with("CPATH", std::env::join_paths(headers).unwrap());
    // With no GPU, DeepSpeed would build for the CPU.
    let build = build.with("DS_ACCELERATOR", "cuda");
    // The try without the shim fails in nvcc, but ninja would first finish the slow C++ file beside it.
    let skip = "case \"$CUDA_HOME $*\" in */prefixes/*) ;; *' -c '*) exit ;; esac; exec g++ \"$@\"";
    let compiler = build.sandbox.script("host/g++", skip);
    let build = build.with("CXX", compiler);
    let code = "python -c 'from deepspeed.ops.op_builder import FusedAdamBuilder; \
        print(FusedAdamBuilder().load().multi_tensor_adam)'";
    assert_has!(build.is_mended(code).stdout, "built-in method multi_tensor_adam");
    build.assert_holds_among_others("extensions/fused_adam/fused_adam.so", "sm_90 compute_90");
}
