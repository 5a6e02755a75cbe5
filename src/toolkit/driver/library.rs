//! Calls NVIDIA's driver library. This runs only in a child process, since a driver can hang or crash.

use std::ffi::{CStr, c_char, c_int, c_uint};

use libloading::Library;

use super::{Device, Driver, NoAnswer};
use crate::sys::platform::DRIVER_LIBRARY;

const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const MOST_DEVICES: c_int = 1024;

type Init = unsafe extern "system" fn(c_uint) -> c_int;
type GetNumber = unsafe extern "system" fn(*mut c_int) -> c_int;
type GetDevice = unsafe extern "system" fn(*mut c_int, c_int) -> c_int;
type GetAttribute = unsafe extern "system" fn(*mut c_int, c_int, c_int) -> c_int;
type GetName = unsafe extern "system" fn(*mut c_char, c_int, c_int) -> c_int;

pub fn query() -> Result<Driver, NoAnswer> {
    // SAFETY: loading runs the library's initialisers, whose faults end only this child.
    let library = unsafe { Library::new(DRIVER_LIBRARY) }
        .map_err(|_| NoAnswer::NoGpu(format!("there is no driver ({DRIVER_LIBRARY} did not load)")))?;
    // Unloading a driver that has started threads can crash.
    let library: &Library = Box::leak(Box::new(library));
    let missing = |_| NoAnswer::NoGpu(format!("{DRIVER_LIBRARY} is not a CUDA driver"));

    // SAFETY: each type is that function's signature in cuda.h, and each pointer is to a live
    // integer, or to a buffer longer than the length that is passed with it.
    unsafe {
        let init = library.get::<Init>("cuInit").map_err(missing)?;
        let get_count = library.get::<GetNumber>("cuDeviceGetCount").map_err(missing)?;
        let get_device = library.get::<GetDevice>("cuDeviceGet").map_err(missing)?;
        let get_attribute = library.get::<GetAttribute>("cuDeviceGetAttribute").map_err(missing)?;
        let get_version = library.get::<GetNumber>("cuDriverGetVersion").ok();
        let get_name = library.get::<GetName>("cuDeviceGetName").ok();

        check(init(0))?;
        let version = get_version.and_then(|get| number(|out| get(out)).ok()).unwrap_or(0);
        let mut devices = Vec::new();
        for index in 0..number(|out| get_count(out))?.min(MOST_DEVICES) {
            let device = number(|out| get_device(out, index))?;
            let major = number(|out| get_attribute(out, CAPABILITY_MAJOR, device))?;
            let minor = number(|out| get_attribute(out, CAPABILITY_MINOR, device))?;
            let mut name = [0_u8; 256];
            if let Some(get_name) = &get_name {
                get_name(name.as_mut_ptr().cast(), 255, device);
            }
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
            devices.push(Device { name, capability: capability(major, minor)? });
        }
        if devices.is_empty() {
            check(NO_DEVICE)?;
        }
        Ok(Driver { version: version.try_into().unwrap_or(0), devices })
    }
}

fn number(call: impl FnOnce(*mut c_int) -> c_int) -> Result<c_int, NoAnswer> {
    let mut value = 0;
    check(call(&raw mut value)).map(|()| value)
}

fn check(status: c_int) -> Result<(), NoAnswer> {
    match status {
        0 => Ok(()),
        STUB_LIBRARY => Err(NoAnswer::NoGpu(format!("{DRIVER_LIBRARY} is a toolkit's stub, not a driver"))),
        NO_DEVICE => Err(NoAnswer::NoGpu("the driver sees no GPU".to_owned())),
        _ => Err(NoAnswer::Error(status)),
    }
}

fn capability(major: c_int, minor: c_int) -> Result<u16, NoAnswer> {
    match (u8::try_from(major), u8::try_from(minor)) {
        (Ok(major @ 2..), Ok(minor @ ..10)) => Ok(u16::from(major) * 10 + u16::from(minor)),
        _ => Err(NoAnswer::NoGpu(format!("the driver gave the compute capability {major}.{minor}"))),
    }
}
