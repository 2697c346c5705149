//! The layer's environment variables.

#![forbid(unsafe_code)]

use crate::pose::{POSES, Pose};
use opencl_sys::CL_OUT_OF_RESOURCES;
use std::fs::File;
use std::ops::RangeInclusive;

pub struct Settings {
    /// One for each device, of which the last also serves any further ones. `None` leaves a device
    /// as it is.
    pub poses: Vec<Option<&'static Pose>>,
    /// The pose only changes what the device says; the driver still serves its memory.
    pub surface_only: bool,
    /// How much memory the posed device has.
    pub capacity: u64,
    /// How many the posed device claims, if not as many as the driver has.
    pub compute_units: Option<u32>,
    /// With no pose: the device says that it is a CPU, so that a simulator gets a CPU's kernels.
    pub claims_cpu: bool,
    /// From this one on, counted from 1, buffers over the host's memory are copied in silence.
    pub copies_imports_from: Option<u64>,
    /// Every launch with several work-groups loses the last.
    pub is_wrong: bool,
    pub faults: Vec<Fault>,
    pub call_log: Option<File>,
    pub launch_log: Option<File>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub function: String,
    /// Counted from 1.
    pub calls: RangeInclusive<u64>,
    pub code: i32,
}

const DEFAULT_CAPACITY: u64 = 16 << 30;

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let (poses, surface_only) = read("OMPZC_TEST_POSE", parse_poses)?.unwrap_or_default();
        let pose = poses.first();
        let capacity = read("OMPZC_TEST_MEMORY", |bytes| match pose {
            Some(_) if !surface_only => {
                bytes.parse().map_err(|_| "use a number of bytes".to_owned())
            }
            _ => Err("it needs a full OMPZC_TEST_POSE".to_owned()),
        })?;
        let faults = read("OMPZC_TEST_FAIL", |list| {
            let faults: Option<_> = list.split(',').map(Fault::parse).collect();
            faults.ok_or_else(|| "use FUNCTION:N[+][:CODE], separated by commas".to_owned())
        })?;
        let compute_units = read("OMPZC_TEST_COMPUTE_UNITS", |count| match pose {
            Some(_) => count.parse().map_err(|_| "use a number".to_owned()),
            None => Err("it needs OMPZC_TEST_POSE".to_owned()),
        })?;
        let claims_cpu = read("OMPZC_TEST_TYPE", |name| match (name, pose) {
            ("cpu", None) => Ok(()),
            _ => Err("use cpu, and no OMPZC_TEST_POSE".to_owned()),
        })?;
        Ok(Self {
            poses,
            surface_only,
            capacity: capacity.unwrap_or(DEFAULT_CAPACITY),
            compute_units,
            claims_cpu: claims_cpu.is_some(),
            copies_imports_from: read("OMPZC_TEST_COPY_IMPORTS", |first| {
                first.parse().map_err(|_| "use a number".to_owned())
            })?,
            is_wrong: read("OMPZC_TEST_WRONG", |_| Ok(()))?.is_some(),
            faults: faults.unwrap_or_default(),
            call_log: read("OMPZC_TEST_CALLS", open_log)?,
            launch_log: read("OMPZC_TEST_LAUNCHES", open_log)?,
        })
    }
}

/// Also says whether they are only of the surface.
fn parse_poses(value: &str) -> Result<(Vec<Option<&'static Pose>>, bool), String> {
    let list = value.strip_suffix(":surface").unwrap_or(value);
    let parse = |name| match POSES.iter().find(|pose| pose.name == name) {
        None if name != "none" || list == value => {
            let names: Vec<_> = POSES.iter().map(|pose| pose.name).collect();
            Err(format!("use {}, or with :surface also none", names.join(", ")))
        }
        pose => Ok(pose),
    };
    Ok((list.split(',').map(parse).collect::<Result<_, _>>()?, list != value))
}

fn open_log(path: &str) -> Result<File, String> {
    File::options().create(true).append(true).open(path).map_err(|why| why.to_string())
}

fn read<T>(name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    match std::env::var(name).unwrap_or_default().trim() {
        "" => Ok(None),
        value => parse(value).map(Some).map_err(|why| format!("{name}={value}: {why}")),
    }
}

impl Fault {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().splitn(3, ':');
        let (function, when) = (fields.next()?.to_owned(), fields.next()?);
        let first = when.strip_suffix('+').unwrap_or(when).parse().ok().filter(|&n| n > 0)?;
        let last = if when.ends_with('+') { u64::MAX } else { first };
        let code = fields.next().map_or(Some(CL_OUT_OF_RESOURCES), |code| code.parse().ok())?;
        (code < 0).then_some(Self { function, calls: first..=last, code })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_names_one_call_or_all_from_one_on() {
        let fault = |calls, code| Some(Fault { function: "clFinish".to_owned(), calls, code });
        assert_eq!(Fault::parse("clFinish:3"), fault(3..=3, CL_OUT_OF_RESOURCES));
        assert_eq!(Fault::parse(" clFinish:2+:-36"), fault(2..=u64::MAX, -36));
        for malformed in ["clFinish", "clFinish:0", "clFinish:x", "clFinish:1:5", "clFinish:1:"] {
            assert_eq!(Fault::parse(malformed), None, "{malformed}");
        }
    }
}
