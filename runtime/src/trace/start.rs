//! Switches on the observers that the user has asked for.

use super::observer::{self, Needs, Observer};
use super::{check, digest, info, json, log, ompt, profile, summary};
use crate::base::settings::Settings;
use std::sync::Once;

pub fn start(settings: &Settings) {
    let granularity = settings.profile_granularity_us;
    let has_trace = settings.trace.as_deref().is_some_and(json::start);
    let has_profile = settings.profile.as_deref().is_some_and(|it| profile::start(it, granularity));
    settings.log.iter().cloned().for_each(log::start);
    let observers: [(bool, &dyn Observer); 7] = [
        (has_trace, &json::JsonTrace),
        (has_trace, &digest::Digests),
        (settings.log.is_some(), &log::Log),
        // The program can set its bits at any time.
        (true, &info::Info),
        (has_profile, &profile::Profile),
        (settings.summary, &summary::Summary),
        (settings.check.as_deref().is_some_and(check::start), &check::Checker),
    ];
    observers.into_iter().filter(|it| it.0).for_each(|it| observer::add(it.1));
    info::set_info_bits(settings.info);
}

/// Looks for an OMPT tool, once. It must come before the first device is opened.
pub fn connect_to_tool() {
    static CONNECTED: Once = Once::new();
    CONNECTED.call_once(|| {
        // The checker admits one construct at a time, so a callback could not run one of its own.
        if !observer::needs(Needs::CHECKPOINTS) && ompt::connect() {
            observer::add(&ompt::Tool);
        }
    });
}
