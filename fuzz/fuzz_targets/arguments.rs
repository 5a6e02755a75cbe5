#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| nvcc_shim_fuzz::arguments(input));
