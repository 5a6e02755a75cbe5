//! The GPUs that a result is for, and the driver that would run it.

use std::cell::OnceCell;

use super::{Gpu, Release};

/// What came of asking this machine's driver.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detected {
    pub gpus: Vec<Gpu>,
    /// The newest release whose PTX the driver can compile.
    pub driver: Option<Release>,
    /// The driver gave no answer in time, so there may be GPUs that we don't know of.
    pub timed_out: bool,
    /// The driver crashed or gave an error, so there may be GPUs that we don't know of.
    pub has_failed: bool,
}

/// How long to wait for the driver. Starting it can take many seconds, and it can hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Brief,
    /// The wait for an answer that decides the build.
    Long,
}

pub struct KnownGpus<'a> {
    /// The GPUs that the user named. An empty list says that there are none.
    named: Option<Vec<Gpu>>,
    /// Under `--auto`, detected GPUs count as named.
    is_auto: bool,
    /// Asking is slow, so it is done only where the answer matters, and with each patience only once.
    ask_driver: Box<dyn Fn(Patience) -> Detected + 'a>,
    brief_answer: OnceCell<Detected>,
    patient_answer: OnceCell<Detected>,
}

impl<'a> KnownGpus<'a> {
    /// `detected` is an answer that is already known.
    pub fn new(named: Option<Vec<Gpu>>, detected: Option<Detected>, ask: impl Fn(Patience) -> Detected + 'a) -> Self {
        let brief_answer = detected.map(OnceCell::from).unwrap_or_default();
        Self { named, is_auto: false, ask_driver: Box::new(ask), brief_answer, patient_answer: OnceCell::new() }
    }

    pub fn as_named(gpus: &[Gpu]) -> Self {
        Self::new(Some(gpus.to_vec()), None, |_| Detected::default())
    }

    pub fn as_detected(gpus: &[Gpu]) -> Self {
        Self::new(None, Some(Detected { gpus: gpus.to_vec(), ..Detected::default() }), |_| Detected::default())
    }

    pub fn under_auto(self) -> Self {
        Self { is_auto: true, ..self }
    }

    /// The GPUs that a supported command gains code for.
    pub fn named(&self) -> &[Gpu] {
        if self.is_auto { self.at_hand() } else { self.named_by_user() }
    }

    pub fn named_by_user(&self) -> &[Gpu] {
        self.named.as_deref().unwrap_or_default()
    }

    /// The GPUs that the user named, where the driver has answered and shows none.
    pub fn named_but_absent(&self) -> &[Gpu] {
        let shows_none = self.detected().is_some_and(|detected| detected.gpus.is_empty() && !detected.timed_out);
        if shows_none { self.named_by_user() } else { &[] }
    }

    /// `None` if the driver has not been asked, here or by `run`.
    pub fn detected(&self) -> Option<&Detected> {
        self.patient_answer.get().or(self.brief_answer.get())
    }

    /// The GPUs that are known without asking the driver.
    pub fn at_hand(&self) -> &[Gpu] {
        self.named.as_ref().or(self.detected().map(|detected| &detected.gpus)).map_or(&[], Vec::as_slice)
    }

    pub fn after_a_brief_wait(&self) -> &[Gpu] {
        self.ask_unless_named(Patience::Brief)
    }

    /// Waits long for the driver, since for `-arch=native` and `--prune` the answer decides the outcome.
    pub fn after_a_long_wait(&self) -> &[Gpu] {
        self.ask_unless_named(Patience::Long)
    }

    fn ask_unless_named(&self, patience: Patience) -> &[Gpu] {
        if self.named.is_none() {
            self.ask(patience);
        }
        self.at_hand()
    }

    /// Does nothing where the answer is known, or the user has said that there are no GPUs.
    pub fn ask(&self, patience: Patience) {
        let is_settled = self.detected().is_some_and(|detected| !detected.timed_out || patience == Patience::Brief);
        if !is_settled && self.named.as_ref().is_none_or(|named| !named.is_empty()) {
            let answer = if patience == Patience::Long { &self.patient_answer } else { &self.brief_answer };
            answer.get_or_init(|| (self.ask_driver)(patience));
        }
    }

    /// Whether even the long wait for the driver timed out.
    pub fn driver_is_silent(&self) -> bool {
        self.patient_answer.get().is_some_and(|detected| detected.timed_out)
    }

    /// This machine's driver says nothing of a result that is only for other machines.
    pub fn driver(&self) -> Option<Release> {
        let detected = self.detected()?;
        detected.driver.filter(|_| detected.gpus.iter().any(|gpu| self.at_hand().contains(gpu)))
    }
}
