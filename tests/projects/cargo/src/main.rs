use std::ffi::{c_char, CStr};

extern "C" {
    fn scale_status() -> *const c_char;
}

fn main() {
    // SAFETY: cudart returns a static C string.
    println!("{}", unsafe { CStr::from_ptr(scale_status()) }.to_string_lossy());
}
