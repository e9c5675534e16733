//! Walks the history from newest to oldest.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::rc::Rc;

use super::Commit;
use super::revision::Range;
use crate::diff::changed_trees;
use crate::error::Result;
use crate::paths::Pathspec;
use crate::repo::{ObjectId, Repo};

/// How many more commits are looked at once the dates say to stop, in case a clock was wrong.
const SLACK: usize = 5;

/// Gives out commits by date, and those of one date in the order that they came.
#[derive(Default)]
pub struct DateQueue {
    heap: BinaryHeap<(i64, Reverse<usize>, ObjectId)>,
    pushed: usize,
}

impl DateQueue {
    pub fn push(&mut self, commit: &Commit) {
        self.pushed += 1;
        self.heap.push((commit.time(), Reverse(self.pushed), commit.id));
    }

    pub fn pop(&mut self) -> Option<ObjectId> {
        self.heap.pop().map(|(.., id)| id)
    }
}

pub struct Walk<'a> {
    repo: &'a Repo,
    queue: DateQueue,
    seen: HashSet<ObjectId>,
    excluded: HashSet<ObjectId>,
    /// The excluded commits that were named.
    bottoms: Vec<ObjectId>,
    pub first_parent: bool,
    /// The walk does not go past a commit that is older.
    pub since: Option<i64>,
    /// Only commits that change these paths are given out.
    pub paths: Pathspec,
}

impl<'a> Walk<'a> {
    pub fn new(repo: &'a Repo, range: &Range) -> Result<Self> {
        let mut walk = Self {
            repo,
            queue: DateQueue::default(),
            seen: HashSet::new(),
            excluded: excluded_commits(repo, range)?,
            bottoms: range.excluded.clone(),
            first_parent: false,
            since: None,
            paths: Pathspec::default(),
        };
        walk.visit(&range.included)?;
        Ok(walk)
    }

    fn visit(&mut self, ids: &[ObjectId]) -> Result<()> {
        for id in ids {
            if !self.excluded.contains(id) && self.seen.insert(*id) {
                self.queue.push(&*self.repo.commit(*id)?);
            }
        }
        Ok(())
    }

    pub fn next(&mut self) -> Result<Option<Rc<Commit>>> {
        while let Some(id) = self.queue.pop() {
            let commit = self.repo.commit(id)?;
            if self.since.is_some_and(|since| commit.time() < since) {
                continue;
            }
            let (is_shown, parents) = self.simplify(&commit)?;
            self.visit(parents)?;
            if is_shown {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Returns whether the commit changes the paths, and which parents to go on to. If the paths came whole
    /// from one parent, the others do not matter.
    fn simplify<'c>(&self, commit: &'c Commit) -> Result<(bool, &'c [ObjectId])> {
        let parents = if self.first_parent {
            &commit.parents[..commit.parents.len().min(1)]
        } else {
            &commit.parents[..]
        };
        if self.paths.is_empty() {
            return Ok((true, parents));
        }
        let differs = |parent: Option<ObjectId>| -> Result<bool> {
            let (old, new) = changed_trees(self.repo, parent, Some(commit.id), &self.paths)?;
            Ok(!old.is_empty() || !new.is_empty())
        };
        let mut is_shown = parents.is_empty() && differs(None)?;
        for parent in parents {
            if differs(Some(*parent))? {
                is_shown = true;
            } else if !self.excluded.contains(parent) || self.bottoms.contains(parent) {
                return Ok((false, std::slice::from_ref(parent)));
            }
        }
        Ok((is_shown, parents))
    }
}

/// The ancestors of the range's excluded commits, as far back as its included ones could meet them.
fn excluded_commits(repo: &Repo, range: &Range) -> Result<HashSet<ObjectId>> {
    let mut excluded: HashSet<_> = range.excluded.iter().copied().collect();
    if excluded.is_empty() {
        return Ok(excluded);
    }
    let (mut queue, mut seen, mut visited) = (DateQueue::default(), HashSet::new(), HashSet::new());
    for id in range.included.iter().chain(&range.excluded).filter(|id| seen.insert(**id)) {
        queue.push(&*repo.commit(*id)?);
    }
    let (mut oldest_included, mut slack) = (i64::MAX, SLACK);
    while let Some(id) = queue.pop().filter(|_| slack > 0) {
        let commit = repo.commit(id)?;
        visited.insert(id);
        for parent in commit.parents.iter().filter(|parent| seen.insert(**parent)) {
            queue.push(&*repo.commit(*parent)?);
        }
        if !excluded.contains(&id) {
            oldest_included = oldest_included.min(commit.time());
            continue;
        }
        let mut pending = commit.parents.clone();
        while let Some(id) = pending.pop() {
            if excluded.insert(id) && visited.contains(&id) {
                pending.extend(&repo.commit(id)?.parents);
            }
        }
        let may_matter =
            |(time, _, id): &(i64, _, ObjectId)| *time >= oldest_included || !excluded.contains(id);
        slack = if queue.heap.iter().any(may_matter) { SLACK } else { slack - 1 };
    }
    Ok(excluded)
}

/// The commits that `to` has and `from` lacks.
pub fn between(repo: &Repo, from: ObjectId, to: ObjectId) -> Result<Vec<Rc<Commit>>> {
    let mut walk = Walk::new(repo, &Range { included: vec![to], excluded: vec![from] })?;
    std::iter::from_fn(|| walk.next().transpose()).collect()
}

pub fn is_ancestor(repo: &Repo, ancestor: ObjectId, of: ObjectId) -> Result<bool> {
    Ok(excluded_commits(repo, &Range { included: vec![ancestor], excluded: vec![of] })?.contains(&ancestor))
}

/// The common ancestors that are not ancestors of another one, newest first.
pub fn merge_bases(repo: &Repo, left: ObjectId, right: ObjectId) -> Result<Vec<ObjectId>> {
    let own = between(repo, left, right)?;
    let own_ids: HashSet<_> = own.iter().map(|commit| commit.id).collect();
    let mut shared = Vec::new();
    for id in own.iter().flat_map(|commit| &commit.parents).chain([&right]) {
        if !own_ids.contains(id) && !shared.contains(id) {
            shared.push(*id);
        }
    }
    let mut bases = DateQueue::default();
    for id in &shared {
        let others = shared.iter().copied().filter(|other| other != id).collect();
        if !excluded_commits(repo, &Range { included: vec![*id], excluded: others })?.contains(id) {
            bases.push(&*repo.commit(*id)?);
        }
    }
    Ok(std::iter::from_fn(|| bases.pop()).collect())
}
