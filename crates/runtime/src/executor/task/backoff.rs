//! How many attempts a job has, and how long it pauses between them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use thresher_data_plane::{Duration, Name};
use thresher_model::RetryPolicy;

use super::job;
use crate::machine::prelude::*;

const DEFAULT_ATTEMPTS: u32 = 3;

/// The topic's settings come before the task's.
pub(super) fn policy(cx: &StepContext, at: ExecutionRef, topic: &Name) -> RetryPolicy {
    let mut declared = job::declared(at).map(|job| job.retry).unwrap_or_default();
    let of_callee = || cx.tree.find(at.id)?.job().ok()?.callee()?.attempts;
    declared.attempts =
        job::declared(at).and_then(|job| job.attempts).or(declared.attempts).or_else(of_callee);
    cx.env.retry_policy(topic).or(declared)
}

pub(super) fn attempts(policy: &RetryPolicy) -> u32 {
    policy.attempts.unwrap_or(DEFAULT_ATTEMPTS)
}

pub(super) fn pause(
    cx: &StepContext,
    at: ExecutionRef,
    policy: &RetryPolicy,
    failures: u32,
) -> Duration {
    let history = cx.tree.find(at.id).and_then(|it| it.job().ok()?.history.as_ref());
    let computed = history.map(|history| &history.pauses).filter(|pauses| !pauses.is_empty());
    let listed =
        computed.or(job::declared(at).map(|job| &job.backoff)).map_or(&[][..], Vec::as_slice);
    let listed = listed.get(failures.saturating_sub(1) as usize).or(listed.last());
    // Jobs differ by their ids, and a replay draws the same number.
    let hash =
        BuildHasherDefault::<DefaultHasher>::new().hash_one((cx.tree.global_id(at.id), failures));
    let chance = f64::from(hash as u32) / f64::from(u32::MAX);
    match listed.filter(|_| policy.first_pause.is_none()) {
        Some(pause) => *pause,
        None => policy.pause(failures, chance).into(),
    }
}
