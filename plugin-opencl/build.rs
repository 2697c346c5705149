fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // For the reason in the runtime's build script.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=__cxa_thread_atexit_impl");
}
