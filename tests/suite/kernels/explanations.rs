//! `ompzc inspect --kernel`.

use super::project::Project;
use expect_test::expect;
use ompzc_tests::{Driver, repository};

#[test]
fn a_kernel_is_explained_by_its_line() {
    let project = Project::new();
    let source = repository().join("tests/programs/kernels/explained.c");
    project.build(&format!("cp '{}' 'a b.c'; ompzc cc -O2 'a b.c'", source.display()));
    let shown = |options: &str| {
        let output = project.command(&format!("ompzc inspect a.out {options}")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let all = ["'a b.c:7'", "' ./a b.c:9 '", "\"$PWD/a b.c:11\"", "16", "'a b.c:18'"];
    let all = all.map(|place| shown(&format!("--kernel {place}"))).concat();
    let lines = all.lines().filter(|it| !it.contains("__omp_offloading") && !it.is_empty());
    expect![[r#"
        a b.c:7 in main
        Shapes, of which a launch takes the first that suits it
          flat          a work-item is an iteration. Not with `num_teams` or an inner `parallel`, nor on a
                        CPU if a loop is vectorised
          spmd on GPUs  a work-group is a team, whose threads all run the same code
          solo          a work-item is a team of one thread
        Innermost loops on a CPU
          a b.c:7  vectorised, 16 iterations at a time
        a b.c:9 in main
        Shapes, of which a launch takes the first that suits it
          spmd on GPUs  a work-group is a team, whose threads all run the same code
          solo          a work-item is a team of one thread
        Shapes that it lacks
          flat  it reduces across teams, which is quicker with many iterations to a thread
        Innermost loops on a CPU
          a b.c:9  not vectorised: it finds its addresses in an array of indices
        a b.c:11 in main
        Shapes, of which a launch takes the first that suits it
          group  a work-group is a team, whose first thread hands out work to the others
          solo   a work-item is a team of one thread
        Shapes that it lacks
          flat  it has no `distribute` loop, so no iterations are shared among teams; `teams distribute
                parallel for` (or `do`) would fill the device
          spmd  its threads take turns, at a lock, `critical` or `ordered`, or it calls
                `omp_set_num_threads`; `atomic` or a reduction would not hold it back
        Innermost loops on a CPU
          a b.c:13  not vectorised: it has an atomic operation, or waits for a lock
        a b.c:16 in main
        Shapes, of which a launch takes the first that suits it
          spmd on GPUs  a work-group is a team, whose threads all run the same code
          solo          a work-item is a team of one thread
        Shapes that it lacks
          flat  it asks for its team's number or the number of teams, or has a `dist_schedule` chunk
        Innermost loops on a CPU
          a b.c:16  vectorised, 16 iterations at a time
        a b.c:18 in main
        Shapes, of which a launch takes the first that suits it
          spmd on GPUs  a work-group is a team, whose threads all run the same code
          solo          a work-item is a team of one thread
        Shapes that it lacks
          flat  each iteration has private arrays that are large, or whose size is known only at run time
        Innermost loops on a CPU
          a b.c:21  not vectorised: it is a plain inner loop, which is left to the driver; add `simd`"#]].assert_eq(&Vec::from_iter(lines).join("\n"));

    let source = shown("--kernel 'a b.c:9' --source");
    assert!(source.contains("main, line 9") && !source.contains("main, line 7"));
    for place in ["'a b.c:10'", "other.c:9", "main"] {
        let script = format!("ompzc inspect a.out --kernel {place}");
        let (succeeded, errors) = project.attempt(&script, Driver::quickest());
        assert!(!succeeded && errors.contains("such as a b.c:"), "{errors}");
    }
}
