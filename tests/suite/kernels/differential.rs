//! Generated code gives the same results in a kernel as on the host.

use super::{from_text, generator};
use ompzc_tests::drivers;

/// `DIFFERENTIAL_SEEDS=100..200` tries others.
#[test]
#[ignore = "scripts/test --full"]
fn generated_programs_agree_with_the_host() {
    let seeds = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or_else(|_| "0..6".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<usize>().unwrap()..end.parse().unwrap() {
        let text = generator::program(seed as u64);
        let flags = [["-O2", "-O0"][seed % 2], "-ffp-contract=off", "-w"];
        let program = from_text(&text, |build| build.flags(flags).build());
        program
            .run()
            .args([seed.to_string()])
            .passes_as_kernels(drivers()[seed % drivers().len()], true);
    }
}
