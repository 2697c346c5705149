//! Generated code gives the same results in a kernel as on the host.

use super::devices::{one_of_each, passes_on};
use super::{from_text, generator, loop_generator};
use ompzc_tests::drivers;
use std::ops::Range;

const LEVELS: [&str; 5] = ["-O2", "-O0", "-O3", "-O1", "-Os"];

/// `DIFFERENTIAL_SEEDS=100..200` tries others.
fn seeds() -> Range<usize> {
    let seeds = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or_else(|_| "0..3".into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
#[ignore = "scripts/test --full"]
fn generated_programs_agree_with_the_host() {
    for seed in seeds() {
        let text = generator::program(seed as u64);
        let flags = [LEVELS[seed % LEVELS.len()], "-ffp-contract=off", "-w"];
        let program = from_text(&text, |build| build.flags(flags).build());
        program
            .run()
            .args([seed.to_string()])
            .passes_as_kernels(drivers()[seed % drivers().len()], true);
    }
}

#[test]
#[ignore = "scripts/test --full"]
fn generated_loops_agree_with_the_host() {
    for seed in seeds() {
        let text = loop_generator::program(seed as u64);
        println!("seed {seed}:\n{text}");
        let flags = [LEVELS[seed % LEVELS.len()], "-w"];
        passes_on(one_of_each(), &from_text(&text, |build| build.flags(flags).build()), &[]);
    }
}
