//! The words for each decision, the same in the log and the trace.

use crate::mapping::{Attachment, Mapping, SkipReason, StorageReason, Transfer, TransferReason};
use ompzc_plugin_api::Direction;

pub fn storage(reason: StorageReason) -> &'static str {
    match reason {
        StorageReason::Reachable => "the device uses host memory in place",
        StorageReason::ZeroCopyOff => "zero-copy is off",
        StorageReason::Unreachable => "the device cannot reach this memory",
        StorageReason::Close => "the close modifier asks for a copy",
        StorageReason::PointsToUnshared => "it has a pointer to storage that is not shared",
        StorageReason::Global => "a declare-target global lives in the device image",
        StorageReason::UnifiedGlobal => {
            "under unified_shared_memory a declare-target global is the host's own"
        }
        StorageReason::Association => "omp_target_associate_ptr gave it device memory",
        StorageReason::Planned => "it is a resource of a memory plan",
        StorageReason::Imported => "the device has imported the host's pages",
        StorageReason::DriverCopiesIt => "the driver would copy this memory at every launch",
        StorageReason::TooSmallToImport => {
            "the device cannot reach this memory, and it is too small to import"
        }
        StorageReason::SharesPage => "it shares a page with other data that is imported",
        StorageReason::NeedsAddress => {
            "it may be reached through a stored pointer, and an import has no address for that"
        }
        StorageReason::HoldsPointer => "it has an attached pointer, so it is not imported",
        StorageReason::ReadOnly => "read-only pages are not imported",
        StorageReason::ImportIsCopy => "the driver only copies the pages that it imports",
        StorageReason::ImportRefused => "the driver refused to import it",
    }
}

pub fn mapped(entry: &Mapping, new: bool) -> String {
    let why = storage(entry.reason);
    if new { why.to_owned() } else { format!("already present; {why}") }
}

pub fn transfer(transfer: &Transfer) -> String {
    transfer_for(transfer.reason, transfer.storage_reason)
}

/// What called for a transfer, and why it was or was not made.
pub fn transfer_for(reason: TransferReason, storage_reason: Option<StorageReason>) -> String {
    let occasion = match reason {
        TransferReason::NewMapping => "new mapping",
        TransferReason::LastReference => "last reference",
        TransferReason::Always => "always modifier",
        TransferReason::Update => "target update",
        TransferReason::Unshared => "no longer shared",
        TransferReason::Descriptor => "descriptor of an attached pointer",
        TransferReason::Firstprivate => "firstprivate data is never shared",
        TransferReason::Routine => "omp_target_memcpy",
        TransferReason::Planned => "memory plan",
        TransferReason::DuplicateGlobal => "several images define this global",
    };
    match storage_reason {
        Some(reason) => format!("{occasion}; {}", storage(reason)),
        None => occasion.to_owned(),
    }
}

pub fn direction(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToDevice => "h2d",
        Direction::DeviceToHost => "d2h",
        Direction::WithinDevice => "d2d",
    }
}

pub fn goal(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToDevice => "to the device",
        Direction::DeviceToHost => "to the host",
        Direction::WithinDevice => "within the device",
    }
}

pub fn attachment(how: Attachment) -> &'static str {
    match how {
        Attachment::Written(_) => "the device has its own instance of the pointer",
        Attachment::Unchanged => "the pointer and its target are both shared",
        Attachment::Patched => {
            "the pointer is shared and in use, so it holds the device address while kernels run"
        }
    }
}

pub fn skip(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::NotMapped => "it is not mapped",
        SkipReason::PartlyMapped => "only part of it is mapped",
        SkipReason::UnmappedPointer => "it points to nothing mapped, so it keeps its host value",
    }
}
