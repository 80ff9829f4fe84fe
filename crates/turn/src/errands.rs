//! An errand is a turn together with the later ones that its commands and helpers wake.
//!
//! This part of the fold keeps each errand apart, so that a routine which fires during the owner's
//! build neither silences its result nor gains the owner's rights.

use wakeful_journal::{Errand, Exit, Phase, StopCause, Turn};

use crate::State;

impl State {
    /// That of the turn, or of the one whose last calls are settling.
    pub(crate) fn errand(&self) -> Option<u64> {
        self.work.turn.as_ref().or(self.work.last_turn.as_ref()).map(|turn| turn.errand)
    }

    pub(crate) fn leave_turn(&mut self, exit: Exit) {
        self.work.last_turn = self.work.turn.take();
        if let Some(turn) = self.work.last_turn.clone() {
            let goes_on = matches!(exit, Exit::Done | Exit::Interrupted);
            let runs = if goes_on { std::mem::take(&mut self.work.runs) } else { Vec::new() };
            self.work.errands.push(Errand { turn, runs });
        }
        self.close_errands();
    }

    pub(crate) fn continue_turn(&mut self, errand: u64) -> Turn {
        let left = self.work.errands.extract_if(.., |left| left.turn.errand == errand).next();
        let last = self.work.last_turn.take().unwrap_or_default();
        let Some(Errand { turn, runs }) = left else { return last };
        self.work.runs.extend(runs);
        turn
    }

    /// The turn in hand deals with all that has come. If the owner waits for some of that, it answers them.
    pub(crate) fn see_all(&mut self) {
        let work = &mut self.work;
        let mut woken =
            work.errands.iter().map(|left| &left.turn).filter(|it| work.woken.contains(&it.errand));
        if let Some(turn) = work.turn.as_mut().filter(|turn| !turn.for_owner)
            && let Some(owners) = woken.find(|it| it.for_owner)
        {
            (turn.for_owner, turn.has_sent) = (true, owners.has_sent);
        }
        self.work.unseen = None;
        self.work.woken.clear();
        self.close_errands();
    }

    /// Drops those with nothing more to come. Their runs end with the turn in hand.
    fn close_errands(&mut self) {
        let work = &mut self.work;
        let is_over =
            |phase| matches!(phase, Phase::Settled | Phase::Stopping(StopCause::Unwanted));
        let calls = work.calls.iter().filter(|call| !is_over(call.phase)).map(|call| call.errand);
        let helpers =
            work.helpers.iter().filter(|helper| !helper.is_unwanted).map(|helper| helper.errand);
        let open: Vec<_> =
            calls.chain(helpers).flatten().chain(work.woken.iter().copied()).collect();
        let closed = work.errands.extract_if(.., |left| !open.contains(&left.turn.errand));
        work.runs.extend(closed.flat_map(|left| left.runs));
    }

    /// The turn that should hear of a step of this errand.
    pub(crate) fn turn_of(&mut self, errand: Option<u64>) -> Option<&mut Turn> {
        let mut left = self.work.errands.iter_mut().map(|left| &mut left.turn);
        self.work.turn.as_mut().or_else(|| left.find(|turn| Some(turn.errand) == errand))
    }
}
