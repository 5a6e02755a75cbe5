//! The GPUs that a result is for.

use std::cell::OnceCell;

use super::Gpu;

pub struct KnownGpus<'a> {
    /// By the user, who may also have said that there are none.
    named: Option<Vec<Gpu>>,
    /// Found by `run` on this host.
    detected: Option<Vec<Gpu>>,
    /// Asking is slow, so it is done only where the answer matters, and only once.
    ask_driver: Box<dyn Fn() -> Vec<Gpu> + 'a>,
    answer: OnceCell<Vec<Gpu>>,
}

impl<'a> KnownGpus<'a> {
    pub fn new(named: Option<Vec<Gpu>>, detected: Option<Vec<Gpu>>, ask_driver: impl Fn() -> Vec<Gpu> + 'a) -> Self {
        Self { named, detected, ask_driver: Box::new(ask_driver), answer: OnceCell::new() }
    }

    pub fn as_named(gpus: &[Gpu]) -> Self {
        Self::new(Some(gpus.to_vec()), None, Vec::new)
    }

    pub fn as_detected(gpus: &[Gpu]) -> Self {
        Self::new(None, Some(gpus.to_vec()), Vec::new)
    }

    pub fn named(&self) -> &[Gpu] {
        self.named.as_deref().unwrap_or_default()
    }

    /// What the driver said, here or under `run`. `None` if it has not been asked.
    pub fn detected(&self) -> Option<&[Gpu]> {
        self.detected.as_ref().or(self.answer.get()).map(Vec::as_slice)
    }

    /// Those that are known without asking the driver.
    pub fn at_hand(&self) -> &[Gpu] {
        self.named.as_deref().or(self.detected.as_deref()).unwrap_or_default()
    }

    pub fn at_any_cost(&self) -> &[Gpu] {
        self.named.as_ref().or(self.detected.as_ref()).unwrap_or_else(|| self.answer.get_or_init(&self.ask_driver))
    }
}
