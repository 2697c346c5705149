//! Which of a plugin's devices a program sees, and in what order.
#![forbid(unsafe_code)]

use super::image_choice;
use crate::base::error::{Fault, Result};
use crate::device::ImageSet;
use ompzc_plugin_api::{Capabilities, DeviceInfo, DeviceType, ImageKind};

fn is_duplicate(device: &DeviceInfo) -> bool {
    device.capabilities.contains(Capabilities::DUPLICATE)
}

/// The plugin's indices: GPUs first, and among them those with RAM of their own. A device's place
/// here is its index in `OMPZC_DEVICES`.
pub fn ranked(devices: &[DeviceInfo]) -> Vec<usize> {
    let mut order: Vec<_> = (0..devices.len()).collect();
    order.sort_by_key(|&index| {
        let device = &devices[index];
        let class = match device.device_type {
            DeviceType::Gpu if !device.capabilities.contains(Capabilities::SHARES_HOST_RAM) => 0,
            DeviceType::Gpu => 1,
            DeviceType::Accelerator => 2,
            DeviceType::Cpu => 3,
        };
        (is_duplicate(device), class)
    });
    order
}

/// The devices that `OMPZC_DEVICES` names, in the order that it names them.
pub fn requested(devices: &[DeviceInfo], words: &[String]) -> Result<Vec<usize>> {
    let order = ranked(devices);
    if words.is_empty() {
        return Ok(without_duplicates(devices, order));
    }
    let mut chosen = Vec::new();
    for word in words {
        let matching = matching(devices, &order, word);
        // One list may serve machines of several kinds, so a type need not be there.
        if matching.is_empty() && (!is_type(word) || words.len() == 1) {
            Err(no_match(devices, &order, word))?;
        }
        for index in matching {
            if !chosen.contains(&index) {
                chosen.push(index);
            }
        }
    }
    if chosen.is_empty() { Err(no_match(devices, &order, &words.join(",")))? } else { Ok(chosen) }
}

fn is_type(word: &str) -> bool {
    [DeviceType::Cpu, DeviceType::Gpu, DeviceType::Accelerator].iter().any(|it| it.name() == word)
}

fn matching(devices: &[DeviceInfo], order: &[usize], word: &str) -> Vec<usize> {
    // A larger number is part of a name, as in `4090`.
    if let Some(place) = word.parse::<usize>().ok().filter(|&place| place < 100) {
        return order.get(place).copied().into_iter().collect();
    }
    let matches = |device: &DeviceInfo| match is_type(word) {
        true => device.device_type.name() == word,
        false => [&device.name, &device.driver].iter().any(|it| it.to_lowercase().contains(word)),
    };
    without_duplicates(devices, order.iter().copied().filter(|&it| matches(&devices[it])).collect())
}

/// A GPU's second driver serves only a user who has asked for nothing else.
fn without_duplicates(devices: &[DeviceInfo], mut indices: Vec<usize>) -> Vec<usize> {
    if indices.iter().any(|&index| !is_duplicate(&devices[index])) {
        indices.retain(|&index| !is_duplicate(&devices[index]));
    }
    indices
}

fn no_match(devices: &[DeviceInfo], order: &[usize], word: &str) -> Fault {
    let describe = |(place, &index): (usize, &usize)| {
        format!("{place} is {} ({})", devices[index].name, devices[index].device_type.name())
    };
    let list: Vec<_> = order.iter().enumerate().map(describe).collect();
    Fault::NoMatchingDevice { word: word.to_owned(), devices: list.join(", ") }
}

/// A registered library that a device must be able to run: its path and its images.
pub type Requirement<'a> = (&'a str, &'a ImageSet);

/// Those of `candidates` that can run every library, or why none can.
pub fn able(
    devices: &[DeviceInfo],
    mut candidates: Vec<usize>,
    requirements: &[Requirement<'_>],
    only: Option<ImageKind>,
) -> std::result::Result<Vec<usize>, String> {
    if requirements.is_empty() {
        // The list is final, so the default device had better run whatever is registered later.
        candidates
            .sort_by_key(|&it| !devices[it].capabilities.contains(Capabilities::NATIVE_IMAGES));
    }
    // A library that no device could run fails at its first launch, and takes no device away.
    let runnable = requirements.iter().any(|(_, images)| !images.kinds.is_empty());
    let mut obstacle = None;
    candidates.retain(|&index| {
        let mut requirements =
            requirements.iter().filter(|(_, images)| !runnable || !images.kinds.is_empty());
        let refusal = requirements.find_map(|(path, images)| {
            image_choice::choose(images, &devices[index], only)
                .err()
                .map(|why| format!("{path}: {why}"))
        });
        let able = refusal.is_none();
        obstacle = obstacle.take().or(refusal);
        able
    });
    match candidates.is_empty() {
        true => Err(obstacle.unwrap_or_else(|| "no device was found".to_owned())),
        false => Ok(candidates),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::device;

    fn machine() -> [DeviceInfo; 3] {
        let cpu = Capabilities::NATIVE_IMAGES | Capabilities::REACHES_HOST_MEMORY;
        [
            device("Zen", DeviceType::Cpu, cpu | Capabilities::OPENCL_IMAGES),
            device("RTX 4090", DeviceType::Gpu, Capabilities::OPENCL_IMAGES),
            device("Iris Xe", DeviceType::Gpu, Capabilities::OPENCL_IMAGES),
        ]
    }

    #[test]
    fn words_choose_by_type_index_or_name() {
        let choose = |words: &[&str]| {
            let words: Vec<_> = words.iter().map(|it| it.to_string()).collect();
            requested(&machine(), &words).map_err(|error| error.to_string())
        };
        assert_eq!(choose(&[]), Ok(vec![1, 2, 0]));
        assert_eq!(choose(&["cpu", "gpu", "0"]), Ok(vec![0, 1, 2]));
        assert_eq!(choose(&["iris", "4090"]), Ok(vec![2, 1]));
        assert_eq!(choose(&["accelerator", "cpu"]), Ok(vec![0]));
        assert!(choose(&["0", "3"]).unwrap_err().contains("2 is Zen (cpu)"));
        assert!(choose(&["accelerator"]).is_err());
    }

    #[test]
    fn a_discrete_gpu_comes_first_and_a_second_driver_only_by_name() {
        let gpu = |name, capabilities| device(name, DeviceType::Gpu, capabilities);
        let machine = [
            gpu("Radeon (rusticl)", Capabilities::DUPLICATE),
            gpu("Iris Xe", Capabilities::SHARES_HOST_RAM),
            gpu("Radeon", Capabilities::empty()),
        ];
        let choose = |word: &str| requested(&machine, &[word.to_owned()]).unwrap();
        assert_eq!(requested(&machine, &[]).unwrap(), [2, 1]);
        assert_eq!(["gpu", "radeon", "rusticl", "2"].map(choose), [&[2, 1][..], &[2], &[0], &[0]]);
    }

    #[test]
    fn a_program_sees_the_devices_that_run_all_its_images() {
        let images = |kinds: &[ImageKind], unified| ImageSet {
            kinds: kinds.into(),
            unified,
            ..ImageSet::default()
        };
        let (native, opencl) =
            (images(&[ImageKind::Native], false), images(&[ImageKind::OpenCl], false));
        let see = |requirements: &[Requirement<'_>], only| {
            able(&machine(), vec![1, 2, 0], requirements, only)
        };
        assert_eq!(see(&[("a", &opencl)], None), Ok(vec![1, 2, 0]));
        assert_eq!(see(&[("a", &opencl), ("b", &native)], None), Ok(vec![0]));
        assert_eq!(see(&[("a", &images(&[ImageKind::OpenCl], true))], None), Ok(vec![0]));
        assert_eq!(see(&[("a", &opencl), ("cuda", &images(&[], false))], None), Ok(vec![1, 2, 0]));
        assert_eq!(see(&[], None), Ok(vec![0, 1, 2]));
        let refusal = see(&[("a", &native)], Some(ImageKind::OpenCl));
        assert_eq!(refusal.unwrap_err(), "a: OMPZC_IMAGE=opencl, but it has no opencl image");
    }
}
