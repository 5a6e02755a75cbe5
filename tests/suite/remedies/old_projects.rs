//! Projects that were written for the build tools of their day.

use super::AUTO;
use super::fault::Fault;
use super::fault::Fix::{self, Followed};
use crate::doctor::Patient;
use crate::support::{Run, tools};

/// An environment with today's setuptools, which must still be there after each fix.
fn with_setup_script(script: &str, build: &str) -> Fault {
    let mut patient = Patient::new(&["12.4"], "86").with("PYTHONDONTWRITEBYTECODE", "1");
    patient.sandbox.write("setup.py", script);
    patient.sandbox.write("ops.c", "int answer(void) { return 42; }");
    patient.sandbox.command(tools::program("torch", "python")).line("-m venv --without-pip venv").ok();
    let site = tools::site_packages(&patient.sandbox.path("venv"));
    patient.sandbox.link(site.join("pip"), tools::cached("pips").join("new/pip"));
    for name in ["numpy", "numpy.libs"] {
        patient.sandbox.link(site.join(name), tools::site_packages(&tools::cached("torch")).join(name));
    }
    patient.folders.insert(0, patient.sandbox.path("venv/bin"));
    let wheels =
        format!("{} {}", tools::cached("pips").join("wheels").display(), tools::cached("old-setuptools").display());
    patient.shell("python -m pip install --no-index --no-compile setuptools").env("PIP_FIND_LINKS", &wheels).ok();
    Fault::new(patient.with("PIP_FIND_LINKS", wheels).with("PIP_NO_INDEX", "1"), build)
        .with_network()
        .judged_by("python -c 'import pkg_resources' && exit 9; find out -name 'ops*.so' | grep -v '.egg/'")
}

const SETUP: &str = "setup(name='ops', version='1', ext_modules=[Extension('ops', ['ops.c'])])";
/// The fix for good, which here is to drop the first line.
const fn edited(words: &str) -> Fix<'_> {
    Followed(
        words,
        "sed -i.old -e 1d -e s/numpy.distutils.core/setuptools/ setup.py; <your build>; mv setup.py.old setup.py",
    )
}

const INSTALL: &str = "python setup.py install --prefix out/";

#[test]
#[ignore = "tests/run.sh remedies"]
fn pkg_resources() {
    let script = format!("import pkg_resources\nfrom setuptools import *\n{SETUP}");
    let mut fault = with_setup_script(&script, INSTALL);
    fault.log(cause!("no-pkg-resources"), &[AUTO, edited("importlib.metadata")]);

    // With the older setuptools that a user may have, the first error is already the second.
    let older = "python -m pip install --target newer 'setuptools<82'";
    fault
        .change(&format!("sed -i '1s/.*/from pkg_resources.extern import packaging/' setup.py; {older}"))
        .then(&format!("env PYTHONPATH=newer {INSTALL}"))
        .log(cause!("no-packaging-in-pkg-resources"), &[AUTO, edited("import packaging")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn numpys_distutils() {
    with_setup_script(&format!("import setuptools\nfrom numpy.distutils.core import *\n{SETUP}"), INSTALL)
        .log(cause!("setuptools-too-new-for-numpy"), &[AUTO, edited("from setuptools")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn develop() {
    let script = format!("import torch\nfrom setuptools import *\n{SETUP}");
    let add_pytorch =
        format!("cp -r {}/tests/data/old_torch/torch venv/lib/*/site-packages", crate::support::checkout().display());
    with_setup_script(&script, "python setup.py develop")
        .judged_by("rm ops.*.so")
        .change(&add_pytorch)
        .log(cause!("isolated-develop"), &[AUTO, typed!("export PIP_NO_BUILD_ISOLATION=0")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_old_cmake_minimum() {
    let mut patient = Patient::new(&["12.4"], "86");
    patient.folders.insert(0, tools::cached("build-tools").join("bin"));
    patient.sandbox.write("CMakeLists.txt", "cmake_minimum_required(VERSION 2.8)\nproject(old NONE)");
    Fault::new(patient, "cmake -B out/build")
        .judged_by("env -u CMAKE_POLICY_VERSION_MINIMUM cmake out/build")
        .log(cause!("old-cmake-minimum"), &[AUTO, typed!("export CMAKE_POLICY_VERSION_MINIMUM=3.5")]);
}
