//! Mesa's rusticl. It is built for a later Debian, so a program runs on it under that release's
//! dynamic linker and C library.

use crate::product::driver_prefix;
use crate::{Run, product_folder};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rusticl {
    /// The software rasteriser, calling itself a GPU.
    Llvmpipe,
    /// An AMD GPU of this name, behind a shim that accepts all work and runs none.
    Radeonsi(&'static str),
}

impl Run<'_> {
    pub fn rusticl(mut self, device: Rusticl) -> Self {
        let mesa = driver_prefix("mesa").join("usr/lib/x86_64-linux-gnu");
        let path = std::env::join_paths([&*mesa, product_folder()]).unwrap();
        self.interpreter =
            vec![mesa.join("ld-linux-x86-64.so.2").into(), "--library-path".into(), path];
        let run = match device {
            Rusticl::Llvmpipe => {
                self.env("RUSTICL_ENABLE", "llvmpipe").env("RUSTICL_DEVICE_TYPE", "gpu")
            }
            Rusticl::Radeonsi(chip) => {
                let shim = mesa.join("libamdgpu_noop_drm_shim.so");
                self.interpreter.extend(["--preload".into(), shim.into()]);
                self.env("RUSTICL_ENABLE", "radeonsi").env("AMDGPU_GPU_ID", chip)
            }
        };
        run.env("OCL_ICD_VENDORS", mesa.join("libRusticlOpenCL.so.1"))
            .env("RUSTICL_FEATURES", "fp64")
            .env("XDG_CACHE_HOME", product_folder().join("test-cache"))
    }
}
