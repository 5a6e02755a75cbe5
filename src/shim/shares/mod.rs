//! Under `--auto`, compiles share the machine's memory. Each takes a share before it starts, and waits for one that
//! would not fit. There is no process in charge: the shares are files in a ledger, and each ends with its holder.

mod free_memory;
mod ledger;
mod plan;
mod progress;

use std::thread::sleep;
use std::time::{Duration, Instant};

use ledger::Holding;
pub use ledger::MemoryLedger;
use plan::MemoryClaim;
pub use plan::Wish;
pub use progress::Progress;

use super::events::Event;
use crate::sys::processes::{self, Process};
use crate::sys::{Environment, platform};
use crate::variables;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub struct Share {
    ledger: MemoryLedger,
    holding: Holding,
    pub claim: MemoryClaim,
    /// The bytes that `--memory` allows.
    limit: Option<u64>,
    pub has_waited: bool,
    /// The most compiles that were seen to run beside this one.
    pub most_beside: usize,
    /// The compile was ended to make room, and must start again.
    pub has_given_way: bool,
    last_look: Instant,
}

impl Share {
    /// Waits until the compile fits. `None` where no ledger can be kept, and then nothing waits.
    pub fn take(wish: Wish, environment: &Environment) -> Option<Self> {
        let ledger = MemoryLedger::of(environment)?;
        let limit = environment.json(variables::MEMORY);
        let mut holding = ledger.join().ok()?;
        let mut has_waited = false;
        loop {
            let turn = ledger.take_turn();
            let others = ledger.others(&holding);
            let budget = plan::budget(limit, free_memory::available(), &others);
            if let Some(claim) = plan::admit(wish, holding.ticket, &others, &ledger.peaks(), budget) {
                tracing::debug!(?claim, budget, "took a share of the memory");
                holding.write(&claim).ok()?;
                drop(turn);
                let most_beside = others.iter().filter(|other| other.is_running()).count();
                let (has_given_way, last_look) = (false, Instant::now());
                return Some(Self { ledger, holding, claim, limit, has_waited, most_beside, has_given_way, last_look });
            }
            let ticket = holding.ticket;
            holding
                .write(&MemoryClaim { ticket, reserved: wish.least_share(budget), ..MemoryClaim::default() })
                .ok()?;
            drop(turn);
            has_waited = true;
            // Those far back in the queue look seldom, or they would keep the ledger from those at its head.
            let ahead = others.iter().filter(|other| !other.is_running() && other.ticket < ticket).count();
            sleep(BETWEEN_LOOKS * (1 + ahead.min(20) as u32));
        }
    }

    /// Notes what the compile uses by now. Where all of them together have outgrown the memory, the youngest ends its
    /// compiler, before the machine would freeze.
    pub fn look(&mut self) {
        if self.last_look.elapsed() < Duration::from_millis(500) {
            return;
        }
        self.last_look = Instant::now();
        let descendants: Vec<_> = Process::this().family().into_iter().skip(1).collect();
        self.claim.note_use(processes::memory_of(&descendants));
        let _turn = self.ledger.take_turn();
        let _ = self.holding.write(&self.claim);
        let all = [self.ledger.others(&self.holding), vec![self.claim]].concat();
        self.most_beside = self.most_beside.max(all.iter().filter(|claim| claim.is_running()).count() - 1);
        if plan::must_give_way(&self.claim, &all, plan::budget(self.limit, free_memory::available(), &all)) {
            tracing::debug!(claim = ?self.claim, "giving way to older compiles");
            self.has_given_way = true;
            processes::terminate(&descendants);
        }
    }

    /// Tells later compiles how much this one took, and gives the most that it was seen to use.
    pub fn finish(self, has_passed: bool) -> u64 {
        let of_one_thread = platform::peak_of_children().max(self.claim.peak / u64::from(self.claim.threads));
        self.ledger.events().add([Event::Finished { peak: of_one_thread, has_passed }]);
        of_one_thread.max(self.claim.peak)
    }
}
