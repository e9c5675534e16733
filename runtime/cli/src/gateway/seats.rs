//! Shares out the port's connections, so that nobody can keep the owner from the kill switch.
//!
//! Only a request in progress holds a seat. A connection without one is idle, and is closed when a
//! new connection needs its place.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// Connections beyond the seats, on which a request can still be heard and refused.
const STANDING_ROOM: usize = 128;

#[derive(PartialEq)]
pub(super) enum Claim {
    /// It is answered at once from memory, so its connection stays idle.
    Brief,
    /// The owner at the kill switch, who needs no seat.
    Switch,
    Owner,
    /// By its surface and name.
    Token(String),
    Anonymous,
}

pub(super) struct Seats {
    most: usize,
    places: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What closes each idle connection, the longest idle first.
    idle: BTreeMap<u64, CancellationToken>,
    last_ticket: u64,
    seated: usize,
    with_token: usize,
    /// Of the tokens that have a seat.
    by_token: HashMap<String, usize>,
    anonymous: usize,
}

impl State {
    fn queue(&mut self, close: &CancellationToken) -> u64 {
        self.last_ticket += 1;
        self.idle.insert(self.last_ticket, close.clone());
        self.last_ticket
    }

    fn count(&mut self, claim: &Claim, change: isize) {
        let add = |count: &mut usize| *count = count.saturating_add_signed(change);
        match claim {
            Claim::Brief | Claim::Switch => return,
            Claim::Owner => {}
            Claim::Token(token) => {
                add(&mut self.with_token);
                add(self.by_token.entry(token.clone()).or_default());
                self.by_token.retain(|_, seats| *seats > 0);
            }
            Claim::Anonymous => add(&mut self.anonymous),
        }
        add(&mut self.seated);
    }
}

impl Seats {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            places: Arc::new(Semaphore::new(most + STANDING_ROOM)),
            state: Mutex::default(),
        })
    }

    /// Makes room for a connection that has just been accepted.
    pub async fn enter(self: &Arc<Self>) -> Arc<Place> {
        if self.places.available_permits() == 0 {
            self.close_longest_idle();
        }
        let _permit = self.places.clone().acquire_owned().await.expect("it is never closed");
        let close = CancellationToken::new();
        let ticket = Mutex::new(self.state.lock().queue(&close));
        Arc::new(Place { seats: self.clone(), close, ticket, _permit })
    }

    pub fn close_longest_idle(&self) {
        if let Some((_, close)) = self.state.lock().idle.pop_first() {
            close.cancel();
        }
    }
}

/// One connection.
pub(super) struct Place {
    seats: Arc<Seats>,
    /// Another connection needs the place.
    pub close: CancellationToken,
    ticket: Mutex<u64>,
    _permit: OwnedSemaphorePermit,
}

impl Place {
    /// The error says which limit is reached.
    pub fn sit(self: &Arc<Self>, claim: Claim) -> Result<Option<Seat>, String> {
        let (most, mut state) = (self.seats.most, self.seats.state.lock());
        let full = match &claim {
            // A request must not start on a connection that is about to be dropped.
            _ if self.close.is_cancelled() => Some(format!("{most} connections")),
            Claim::Brief | Claim::Switch => None,
            _ if state.seated >= most => Some(format!("{most} connections")),
            Claim::Token(token) if state.by_token.get(token).is_some_and(|seats| *seats >= most / 8) => {
                Some(format!("this token's {} connections", most / 8))
            }
            Claim::Token(_) if state.with_token >= most / 4 => {
                Some(format!("the {} connections for callers with a token", most / 4))
            }
            Claim::Anonymous if state.anonymous >= most / 8 => {
                Some(format!("the {} connections for callers without a token", most / 8))
            }
            _ => None,
        };
        if let Some(which) = full {
            return Err(format!("{which} are in use (gateway.max_connections); try again in a moment"));
        }
        let mut ticket = self.ticket.lock();
        state.idle.remove(&*ticket);
        if claim == Claim::Brief {
            *ticket = state.queue(&self.close);
            return Ok(None);
        }
        state.count(&claim, 1);
        Ok(Some(Seat { place: self.clone(), claim }))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.seats.state.lock().idle.remove(self.ticket.get_mut());
    }
}

/// Held from a request's head to the end of its response.
pub(super) struct Seat {
    place: Arc<Place>,
    claim: Claim,
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.place.seats.state.lock();
        state.count(&self.claim, -1);
        let mut ticket = self.place.ticket.lock();
        state.idle.remove(&*ticket);
        *ticket = state.queue(&self.place.close);
    }
}
