//! Decides which compile may start, with how many threads, and which must give way. It is pure.

use serde::{Deserialize, Serialize};

/// What one thread of a compile is taken to need, until a compile of this run has finished.
const FIRST_GUESS: u64 = 512 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Wish {
    /// How many of nvcc's threads the command would keep busy.
    pub threads: u32,
    /// Set after a kill: no more compiles than this are to run beside it.
    pub most_beside: Option<usize>,
}

impl Wish {
    /// The bytes that the compile must have, whatever the others have needed.
    pub fn least_share(self, budget: u64) -> u64 {
        self.most_beside.map_or(0, |beside| budget / (beside as u64 + 1))
    }
}

/// One compile's line in the ledger. The sizes are bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MemoryClaim {
    /// Rises with the time of asking.
    pub ticket: u64,
    /// The count is 0 while the compile waits.
    pub threads: u32,
    pub reserved: u64,
    pub used: u64,
    pub peak: u64,
}

impl MemoryClaim {
    pub fn is_running(&self) -> bool {
        self.threads > 0
    }

    pub fn note_use(&mut self, used: u64) {
        (self.used, self.peak) = (used, self.peak.max(used));
    }
}

/// What all compiles together may use. Without a limit from the user, a tenth is left for the rest of the machine.
pub fn budget(limit: Option<u64>, available: u64, claims: &[MemoryClaim]) -> u64 {
    limit.unwrap_or_else(|| available.saturating_add(claims.iter().map(|claim| claim.used).sum()) / 10 * 9)
}

/// `peaks` are those of one thread of each of the latest compiles. `None` where the compile must wait.
pub fn admit(wish: Wish, ticket: u64, others: &[MemoryClaim], peaks: &[u64], budget: u64) -> Option<MemoryClaim> {
    let (running, waiting): (Vec<&MemoryClaim>, Vec<&MemoryClaim>) =
        others.iter().partition(|claim| claim.is_running());
    let finished = peaks.iter().copied().max().unwrap_or(FIRST_GUESS);
    let of_one_thread =
        running.iter().map(|claim| claim.peak / u64::from(claim.threads)).fold(finished, u64::max).max(1);
    // Room is kept for those that asked earlier, or a stream of small compiles could keep a large one waiting for ever.
    let earlier: Vec<u64> =
        waiting.iter().filter(|other| other.ticket < ticket).map(|other| other.reserved.max(of_one_thread)).collect();
    let taken = running.iter().map(|claim| claim.reserved.max(claim.used)).chain(earlier.iter().copied());
    let free = budget.saturating_sub(taken.fold(0, u64::saturating_add));

    // More compiles may be about to ask, so further threads get only half of what is free.
    let affordable = free / 2 / of_one_thread / ((waiting.len() - earlier.len()) as u64 + 1);
    let threads = if wish.most_beside.is_some() { 1 } else { affordable.clamp(1, wish.threads.max(1).into()) };
    let reserved = (of_one_thread * threads).max(wish.least_share(budget));
    let is_crowded = wish.most_beside.is_some_and(|beside| running.len() > beside);
    // One compile can always run, so nothing deadlocks.
    ((running.is_empty() && earlier.is_empty()) || (reserved <= free && !is_crowded)).then_some(MemoryClaim {
        ticket,
        threads: threads as u32,
        reserved,
        ..MemoryClaim::default()
    })
}

/// The oldest compiles that fit together go on, since they have done the most work.
pub fn must_give_way(own: &MemoryClaim, all: &[MemoryClaim], budget: u64) -> bool {
    let older = all.iter().filter(|other| other.is_running() && other.ticket < own.ticket);
    let can_do_with_less = older.clone().next().is_some() || own.threads > 1;
    can_do_with_less && older.map(|other| other.used).sum::<u64>() + own.used > budget
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    fn running(ticket: u64, gib: u64) -> MemoryClaim {
        MemoryClaim { ticket, threads: 1, reserved: gib * GIB, used: gib * GIB, peak: gib * GIB }
    }

    #[test]
    fn threads_are_lowered_before_anyone_waits_and_one_compile_always_runs() {
        let threads = |others: &[MemoryClaim], budget| {
            admit(Wish { threads: 4, most_beside: None }, 9, others, &[3 * GIB], budget * GIB)
                .map(|claim| claim.threads)
        };
        assert_eq!([64, 14, 1].map(|budget| threads(&[], budget)), [Some(4), Some(2), Some(1)]);
        assert_eq!([7, 5].map(|budget| threads(&[running(1, 3)], budget)), [Some(1), None]);
        let earlier = [MemoryClaim { ticket: 1, ..MemoryClaim::default() }];
        assert_eq!([64, 5].map(|budget| threads(&earlier, budget)), [Some(4), None]);
    }

    #[test]
    fn a_compile_that_was_killed_gets_fewer_beside_it() {
        let after_a_kill = |beside, others: &[MemoryClaim]| {
            admit(Wish { threads: 4, most_beside: Some(beside) }, 9, others, &[GIB], 16 * GIB)
        };
        assert!(after_a_kill(0, &[running(1, 1)]).is_none());
        assert_eq!(after_a_kill(1, &[running(1, 1)]).map(|claim| (claim.threads, claim.reserved)), Some((1, 8 * GIB)));
    }

    #[test]
    fn the_youngest_give_way() {
        let all = [running(1, 9), running(2, 3), running(3, 3)];
        assert_eq!(all.map(|own| must_give_way(&own, &all, 13 * GIB)), [false, false, true]);
        assert_eq!(all.map(|own| must_give_way(&own, &all, 8 * GIB)), [false, true, true]);
    }
}
