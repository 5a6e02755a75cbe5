//! Why a command is run again, and what then changes.

use crate::resolve::{Lesson, Need, Start};
use crate::sys::text;

/// Each kind is tried only where those above it have nothing to offer.
pub enum Retry {
    With(Vec<Lesson>),
    /// The lessons of earlier runs may themselves be why the attempt has failed.
    Without(Vec<Lesson>),
    /// Without us the stale files would have stayed, and the command might have passed.
    SparingStaleFiles,
    /// A build that was shown the named GPUs might have passed without them.
    WithoutNamedGpus(Lesson),
}

impl Retry {
    pub fn added(&self) -> &[Lesson] {
        match self {
            Self::With(lessons) => lessons,
            Self::WithoutNamedGpus(lesson) => std::slice::from_ref(lesson),
            Self::Without(_) | Self::SparingStaleFiles => &[],
        }
    }

    pub fn dropped(&self) -> &[Lesson] {
        if let Self::Without(lessons) = self { lessons } else { &[] }
    }

    /// Whether the retry only tests our own doing. If it fails too, the attempt before it has the error to mend.
    pub fn is_a_test(&self) -> bool {
        matches!(self, Self::Without(_) | Self::WithoutNamedGpus(_))
    }

    /// Only a package from a stale wheel is a reason to repeat a command that passed.
    pub fn may_follow_a_pass(&self) -> bool {
        self.added().iter().any(|lesson| lesson.need == Need::Started(Start::WithFreshWheels))
    }

    /// The words follow "running the command again".
    pub fn why(&self) -> String {
        match self {
            Self::Without(lessons) => format!("it may no longer need {}", actions(lessons, ", or ")),
            Self::SparingStaleFiles => "it failed to make the stale files again, so they stay as they are".to_owned(),
            _ => {
                let with_one_reason = self.added().chunk_by(|one, other| one.why == other.why);
                text::list(
                    with_one_reason.map(|alike| format!("{}; {}", alike[0].why, actions(alike, ", and "))),
                    "; and ",
                )
            }
        }
    }

    /// What the next run will do, where this one may not repeat the command. The words follow "will".
    pub fn for_the_next_run(&self) -> Option<String> {
        match self {
            Self::Without(lessons) => Some(format!("try it without {}", actions(lessons, ", or "))),
            Self::SparingStaleFiles => None,
            _ => Some(format!("do better by {}", actions(self.added(), ", and "))),
        }
    }
}

fn actions(lessons: &[Lesson], separator: &str) -> String {
    text::list(lessons.iter().map(Lesson::action), separator)
}
