fn main() {
    let mut build = cc::Build::new();
    build.cuda(true).cudart("static").flag("-gencode=arch=compute_120,code=sm_120");
    build.file("../sources/scale.cu").compile("scale");
}
