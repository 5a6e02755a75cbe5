//! Names that PyTorch dropped, in a source that has no PyTorch in it.

use super::fault::Fault;
use super::fault::Fix::Followed;
use crate::doctor::Patient;

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_check_macro_needs_its_own_header() {
    let patient = Patient::new(&["12.4"], "");
    patient.sandbox.write("log.cpp", "int main(int count, char **) { CHECK_EQ(count, 1); }");
    patient.sandbox.write("glog/logging.h", "#define CHECK_EQ(a, b) if ((a) != (b)) return 1");
    Fault::new(patient, "g++ -I. log.cpp -o out/log").log(
        cause!("check-macro-of-glog"),
        &[Followed("<glog/logging.h>", "sed -i '1i #include <glog/logging.h>' log.cpp")],
    );
}
