//! Which of a library's images a device runs.
#![forbid(unsafe_code)]

use super::policy;
use crate::device::ImageSet;
use ompzc_plugin_api::{DeviceInfo, ImageKind};

/// The kind of image that `device` would run, or why there is none. `only` is `OMPZC_IMAGE`.
pub fn choose(
    images: &ImageSet,
    device: &DeviceInfo,
    only: Option<ImageKind>,
) -> Result<ImageKind, String> {
    if images.kinds.is_empty() {
        let held = images.foreign.first().unwrap_or(&"no device code");
        return Err(format!("it holds {held}, which ompzc cannot run; build it with `ompzc cc`"));
    }
    if let Some(only) = only.filter(|only| !images.kinds.contains(only)) {
        let kind = only.name();
        return Err(format!("OMPZC_IMAGE={kind}, but it has no {kind} image"));
    }
    if images.unified && !policy::offers_unified_memory(device) {
        let (name, because) = (&device.name, &device.reach_reason);
        return Err(format!(
            "it requires unified_shared_memory, which {name} cannot give, as {because}"
        ));
    }
    let mut allowed = images.kinds.iter().copied().filter(|&kind| only.is_none_or(|it| it == kind));
    allowed.find(|kind| device.capabilities.contains(kind.capability())).ok_or_else(|| {
        let remedy = match only.unwrap_or(images.kinds[0]) {
            ImageKind::OpenCl => {
                "an opencl image needs an OpenCL driver with a compiler, for a 64-bit \
                 little-endian device"
            }
            ImageKind::Native => "a native image needs a CPU device; build it with `ompzc cc`",
        };
        format!("{} cannot run its image: {remedy}", device.name)
    })
}
