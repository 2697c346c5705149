//! The optional features of OpenCL that kernels may need, and how to get them from a driver.

#![forbid(unsafe_code)]

use ompzc_loader::opencl_image::Image;
use ompzc_plugin_api::{Error, ErrorKind, Result};

const DOUBLE: &str = "cl_khr_fp64";
const LONG_ATOMICS: &str = "cl_khr_int64_base_atomics";

#[derive(Clone)]
pub struct OptionalFeatures {
    extensions: String,
    /// The variables that switch `double` on, if the driver has any.
    enables_double: Option<&'static str>,
}

impl OptionalFeatures {
    pub fn new(extensions: String, platform: &str, is_intel_gpu: bool) -> Self {
        let enables_double = match platform {
            "rusticl" => Some("RUSTICL_FEATURES=fp64"),
            _ if is_intel_gpu => Some("OverrideDefaultFP64Settings=1 IGC_EnableDPEmulation=1"),
            _ => None,
        };
        Self { extensions, enables_double }
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|listed| listed == extension)
    }

    /// What is missing with an extension, and the remedy; `None` if the device has it.
    fn lack(&self, extension: &str) -> Option<String> {
        (!self.has(extension)).then(|| match (extension, self.enables_double) {
            (DOUBLE, Some(variables)) => {
                format!("`double` ({DOUBLE}), which its driver may offer with {variables}")
            }
            (DOUBLE, None) => format!("`double` ({DOUBLE})"),
            (LONG_ATOMICS, _) => format!("64-bit atomics ({LONG_ATOMICS})"),
            _ => extension.to_owned(),
        })
    }

    pub fn require(&self, extensions: &[String]) -> Result<()> {
        let refusal = |lack| Error::new(ErrorKind::Unsupported, format!("the device lacks {lack}"));
        extensions.iter().find_map(|it| self.lack(it)).map(refusal).map_or(Ok(()), Err)
    }

    pub fn check_image(&self, image: &Image, is_cpu: bool) -> Result<()> {
        let variants = image.kernels.iter().chain(&image.constructor).flat_map(|it| &it.variants);
        variants.filter(|it| it.suits(is_cpu)).try_for_each(|it| self.require(&it.extensions))
    }

    /// A line for each feature that the device lacks.
    pub fn remarks(&self) -> Vec<String> {
        let lacks = [DOUBLE, LONG_ATOMICS].into_iter().filter_map(|it| self.lack(it));
        lacks.map(|lack| format!("passed over by programs that need {lack}")).collect()
    }
}
