//! Decides which of a failed attempt's lessons would change the next attempt.

use super::attempt::CommandAttempt;
use super::{Session, make_variables, start};
use crate::cuda::Part;
use crate::report::{self, Preparation};
use crate::resolve::{Lesson, Machine, Need, Supply, resolve, viable};
use crate::sys::{Environment, text};
use crate::toolkit::prefix::Prefix;

#[derive(Default)]
pub struct Lessons {
    /// The lessons of this run. They come first, where lessons conflict.
    pub learned: Vec<Lesson>,
    /// The lessons of earlier runs.
    pub remembered: Vec<Lesson>,
}

impl Lessons {
    pub fn all(&self) -> Vec<Lesson> {
        [&self.learned[..], &self.remembered].concat()
    }

    pub fn viable(mut self, machine: &Machine, session: &Session<'_>) -> Self {
        let viable =
            viable(&self.all(), machine, &session.options.requirements().collect::<Vec<_>>(), &session.catalogue());
        self.learned.retain(|lesson| lesson.is_among(&viable));
        self.remembered.retain(|lesson| lesson.is_among(&viable));
        self
    }

    /// The line that a run starts with, where earlier runs have taught something.
    pub fn reminder(&self) -> Option<String> {
        let actions = text::list(self.remembered.iter().map(Lesson::action), "; ");
        (self.learned.is_empty() && !actions.is_empty())
            .then(|| format!("as earlier builds of this project have taught: {actions}"))
    }
}

/// The lessons of a failed attempt that would change the next. `had` are the lessons that it was started with.
pub fn that_would_help(
    attempt: &CommandAttempt,
    had: &Lessons,
    active: &Environment,
    session: &Session<'_>,
) -> Vec<Lesson> {
    let mut named = if attempt.diagnosis.is_some() { attempt.unmet() } else { return Vec::new() };
    named.extend(
        make_variables::lesson_of_a_bypass(attempt, &session.options.command, active)
            .filter(|lesson| !lesson.is_among(&named)),
    );
    named.retain(|lesson| !lesson.is_among(&had.all()));
    let record = Prefix::at_cuda_home(active).and_then(|prefix| prefix.record()).filter(|_| !named.is_empty());
    // The facts are gathered anew, since the command may have installed a PyTorch.
    let Some((record, machine)) = record.and_then(|record| Some((record, session.machine().ok()?))) else {
        return Vec::new();
    };

    let (flags, catalogue): (Vec<_>, _) = (session.options.requirements().collect(), session.catalogue());
    let lessons = viable(&[&had.learned[..], &named, &had.remembered].concat(), &machine, &flags, &catalogue);
    let requirements = machine.requirements(flags.into_iter().chain(lessons.iter().map(Lesson::requirement)));
    let Ok(resolution) = resolve(&machine, &requirements, &catalogue) else { return Vec::new() };

    let is_another_toolkit =
        resolution.toolkit.installed().is_none_or(|toolkit| toolkit.compiler() != record.compiler());
    let is_gained = |wanted: &Part| {
        let is_borrowed =
            record.extras.borrowed.iter().any(|files| files.part == *wanted && !files.lacks_import_library());
        let was_added = || attempt.heeded.iter().any(|lesson| lesson.need == Need::Parts(vec![*wanted]));
        let can_be_had = resolution.parts.iter().any(|(part, supply)| part == wanted && *supply != Supply::Nowhere);
        !is_borrowed && (can_be_had || was_added())
    };
    named.retain(|lesson| match &lesson.need {
        Need::Releases(_) | Need::BuildsOwn => is_another_toolkit && lesson.is_among(&lessons),
        Need::Parts(parts) => parts.iter().all(is_gained),
        _ => start::can_heed(lesson, &machine, active, session),
    });
    tracing::debug!(needs = ?named.iter().map(|lesson| &lesson.need).collect::<Vec<_>>(), "these would change the next attempt");
    named
}

pub fn log(lessons: &[Lesson], active: &Environment) {
    let change = |lesson: &Lesson| Preparation {
        reason: "learned",
        from: lesson.why.clone(),
        to: lesson.action(),
        message: lesson.in_words(),
    };
    if let Some(toolkit) = Prefix::at_cuda_home(active).and_then(|prefix| prefix.record()?.toolkit()) {
        report::log_preparations(&lessons.iter().map(change).collect::<Vec<_>>(), &toolkit, active);
    }
}
