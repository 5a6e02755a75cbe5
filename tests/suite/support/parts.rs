//! One test that loops over toolkits, run as two: the default suite's share, and the rest.

/// Those that plain `tests/run.sh` fetches.
const CORE_TOOLKITS: [&str; 4] = ["12.4", "12.8", "13.0", "wheel"];

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Core,
    Matrix,
}

impl Part {
    /// The rows whose toolkit belongs to this part.
    #[track_caller]
    pub fn rows<T>(self, rows: impl IntoIterator<Item = T>, version: fn(&T) -> &str) -> Vec<T> {
        let is_ours = |row: &T| CORE_TOOLKITS.contains(&version(row)) == (self == Self::Core);
        let rows: Vec<_> = rows.into_iter().filter(is_ours).collect();
        assert!(!rows.is_empty(), "this part of the test has no toolkit, so it would check nothing");
        rows
    }

    #[track_caller]
    pub fn versions(self, versions: &[&'static str]) -> Vec<&'static str> {
        self.rows(versions.iter().copied(), |version| version)
    }
}

/// Makes the tests `NAME::core` and `NAME::matrix` of `fn NAME(part: Part)`.
#[macro_export]
macro_rules! in_core_and_matrix {
    ($name:ident) => {
        mod $name {
            #[test]
            fn core() {
                super::$name($crate::support::Part::Core);
            }

            #[test]
            #[ignore = "tests/run.sh matrix"]
            fn matrix() {
                super::$name($crate::support::Part::Matrix);
            }
        }
    };
}
