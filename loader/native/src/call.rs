//! The machine code around kernels: calling one with any number of arguments, and the constant
//! functions that stand in for libomp's device queries.

use ompzc_plugin_api::{Argument, Geometry, Launch};

/// How many arguments the System V convention passes in registers.
const REGISTERS: usize = 6;

pub struct NativeKernel {
    pub(crate) address: u64,
}

impl NativeKernel {
    /// Runs the kernel on this thread.
    ///
    /// # Safety
    /// The image is still loaded, and the arguments are those that the kernel was compiled for.
    #[inline]
    pub unsafe fn call(&self, launch: &Launch<'_>) {
        let hidden = usize::from(launch.geometry.flags & Geometry::NO_HIDDEN_PARAMETER == 0);
        let in_registers = launch.arguments.len().min(REGISTERS - hidden);
        let (first, rest) = launch.arguments.split_at(in_registers);
        let mut registers = [0; REGISTERS];
        for (register, argument) in registers[hidden..].iter_mut().zip(first) {
            *register = argument.value;
        }
        // SAFETY: the caller keeps the image loaded, and passes what the kernel takes.
        // Every parameter is of integer class, floats included.
        unsafe { machine::call(self.address, &registers, rest.as_ptr(), rest.len()) }
    }
}

/// The address of a C function that returns `value`, if there is one.
pub(crate) fn constant_function(value: u32) -> Option<u64> {
    machine::constant_function(value)
}

#[cfg(target_arch = "x86_64")]
mod machine {
    use super::{Argument, REGISTERS};
    use std::arch::naked_asm;

    const CONSTANTS: u32 = 256;
    const CONSTANT_BYTES: u64 = 6;

    /// Pushes `stacked` last to first, loads the registers and calls.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call(
        function: u64,
        registers: &[u64; REGISTERS],
        stacked: *const Argument,
        count: usize,
    ) {
        naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            // An odd count would leave the stack misaligned at the call.
            "test cl, 1",
            "jz 2f",
            "push rax",
            "2:",
            "imul rcx, rcx, {stride}",
            "3:",
            "sub rcx, {stride}",
            "jb 4f",
            "push qword ptr [rdx + rcx]",
            "jmp 3b",
            "4:",
            "mov r11, rdi",
            "mov rdi, [rsi]",
            "mov rdx, [rsi + 16]",
            "mov rcx, [rsi + 24]",
            "mov r8, [rsi + 32]",
            "mov r9, [rsi + 40]",
            "mov rsi, [rsi + 8]",
            "call r11",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            stride = const size_of::<Argument>(),
        )
    }

    /// `mov eax, n; ret` for each `n` in turn.
    #[unsafe(naked)]
    extern "C" fn constants() {
        naked_asm!(
            ".set .Lompzc_constant, 0",
            ".rept {count}",
            ".byte 0xB8",
            ".long .Lompzc_constant",
            "ret",
            ".set .Lompzc_constant, .Lompzc_constant + 1",
            ".endr",
            count = const CONSTANTS,
        )
    }

    pub fn constant_function(value: u32) -> Option<u64> {
        let first = constants as extern "C" fn() as usize as u64;
        (value < CONSTANTS).then(|| first + u64::from(value) * CONSTANT_BYTES)
    }
}

/// No device offers native images here (see [`crate::SUPPORTED`]), so no kernel exists.
#[cfg(not(target_arch = "x86_64"))]
mod machine {
    use super::{Argument, REGISTERS};

    pub unsafe fn call(_: u64, _: &[u64; REGISTERS], _: *const Argument, _: usize) {
        unreachable!("native images need an x86-64 host");
    }

    pub fn constant_function(_: u32) -> Option<u64> {
        None
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn constant_functions_return_their_value() {
        for value in [0, 1, 255] {
            let address = constant_function(value).unwrap() as usize;
            // SAFETY: the address is that of such a function.
            let function = unsafe { std::mem::transmute::<usize, extern "C" fn() -> u32>(address) };
            assert_eq!(function(), value);
        }
        assert_eq!(constant_function(256), None);
    }
}
