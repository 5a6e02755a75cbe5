//! What a run says of `--prune`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cuda::Gpu;

/// A shorter build is not worth a word.
const LONG_BUILD: Duration = Duration::from_secs(60);

/// The targets of one compile that was not pruned.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prunable {
    pub gpus: Vec<u16>,
    pub built: usize,
    pub left_out: usize,
}

pub fn only_for(gpus: &[Gpu]) -> String {
    format!("with --prune, what is compiled here is only for {}", Gpu::in_words(gpus))
}

pub fn what_it_would_save<'a>(compiles: impl Iterator<Item = &'a Prunable> + Clone, took: Duration) -> Option<String> {
    let gpus: Vec<Gpu> = compiles.clone().next()?.gpus.iter().copied().map(Gpu).collect();
    let (built, left_out) = compiles.fold((0, 0), |sums, compile| (sums.0 + compile.built, sums.1 + compile.left_out));
    (took >= LONG_BUILD && left_out > 0).then(|| {
        let gpus = Gpu::in_words(&gpus);
        format!(
            "{left_out} of the {built} targets that were compiled are of no use to {gpus}; --prune leaves those out"
        )
    })
}
