fn main() {
    let versions = concat!(env!("CARGO_MANIFEST_DIR"), "/versions.map");
    println!("cargo::rerun-if-changed=versions.map");
    for argument in [
        "-soname=libomptarget.so.22.1",
        // Programs ask for version VERS1.0. The symbols bind without it, but ld.so warns at each start.
        &format!("--version-script={versions}"),
        // Threads and exit handlers of ours outlive any `dlclose`.
        "-znodelete",
        // glibc's way to register a thread-local's destructor takes the dynamic linker's lock, which
        // a constructor that offloads holds. Without it the standard library uses a pthread key.
        "--wrap=__cxa_thread_atexit_impl",
    ] {
        println!("cargo::rustc-cdylib-link-arg=-Xlinker");
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
