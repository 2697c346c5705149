//! Writes programs of random loop constructs. Each is checked against the same loop with no directive.

use fastrand::Rng;

const REGIONS: usize = 10;

/// Each with a first value that leaves room for 120 more. The wide ones lie beyond the narrower types.
const COUNTERS: [(&str, &str); 9] = [
    ("signed char", "-60"),
    ("unsigned char", "130"),
    ("short", "-32000"),
    ("unsigned short", "65000"),
    ("int", "-7"),
    ("unsigned", "4000000000u"),
    ("long", "-(1L << 40)"),
    ("long", "0"),
    ("unsigned long", "(1ul << 63)"),
];
const CELLS: [&str; 6] = ["char", "unsigned short", "int", "long", "float", "double"];

const TEAMS: &[&str] = &["num_teams(64)", "num_teams(1)", "num_teams(2 + one)", "thread_limit(32)"];
const DISTRIBUTE: &[&str] = &["dist_schedule(static)", "dist_schedule(static, 5)"];
const PARALLEL: &[&str] = &["num_threads(64)", "num_threads(3)", "if(parallel : one)"];
const FOR: &[&str] =
    &["schedule(static)", "schedule(static, 3)", "schedule(dynamic)", "schedule(guided, 2)"];
const SIMD: &[&str] = &["simdlen(4)", "safelen(16)"];

/// Each takes at most one clause from each of its lists.
const DIRECTIVES: [(&str, &[&[&str]]); 8] = [
    ("teams distribute parallel for", &[TEAMS, DISTRIBUTE, PARALLEL, FOR]),
    ("teams distribute parallel for", &[TEAMS, PARALLEL]),
    ("teams distribute parallel for simd", &[TEAMS, PARALLEL, SIMD]),
    ("teams distribute", &[TEAMS, DISTRIBUTE]),
    ("teams distribute simd", &[TEAMS, SIMD]),
    ("teams loop", &[TEAMS]),
    ("parallel for", &[PARALLEL, FOR]),
    ("simd", &[SIMD]),
];

/// Statements that change `x`, in forms that the optimiser turns into vectors, masks and intrinsics.
const IDIOMS: [&str; 9] = [
    "x = x % 3 == 1 ? 1 : 2;",
    "{ u64 y = 0; for (int b = 0; b < 64; b++) if (x >> b & 1) y ^= table[63 - b]; x = y; }",
    "{ int b = 62; while (b >= 0 && !(x >> b & 1)) b--; x += b; }",
    "{ int n = 0; for (u64 y = x; y; y &= y - 1) n++; x = x * n + 1; }",
    "{ unsigned y = 0; for (int b = 0; b < 32; b++) y = y << 1 | (x >> b & 1); x ^= y; }",
    "{ int any = 0; for (int k = 0; k < 16; k++) any |= (table[k] & 7) == (x & 7); x += any; }",
    "{ u64 m = 0; for (int k = 0; k < 8; k++) m = table[k] * x > m ? table[k] * x : m; x = m; }",
    "{ char s[24]; for (int k = 0; k < 24; k++) s[k] = x >> k; x += s[x % 24] - s[3]; }",
    "x = (unsigned __int128)x * table[5] >> 61;",
];

pub fn program(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let regions: String = (0..REGIONS).map(|_| region(&mut random)).collect();
    format!(
        "#include \"check.h\"\ntypedef unsigned long u64;\nint main(int one, char **argv) {{\n\
         u64 table[64];\nfor (int k = 0; k < 64; k++) table[k] = 0x9E3779B97F4A7C15 * (k + one);\n{regions}}}\n"
    )
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A loop's header, and its distance from the lowest value.
fn counter(random: &mut Rng, name: &str, span: u32) -> (String, String) {
    let (ty, low) = pick(random, &COUNTERS);
    let (step, high) = (random.u32(1..4), format!("{low} + {} * one", random.u32(..span)));
    let (first, test, next) = match random.u32(..4) {
        0 => (low.into(), format!("!= ({ty})({high})"), "++".into()),
        1 => (high, format!("> ({ty})({low})"), format!(" -= {step}")),
        2 => (low.into(), format!("<= ({ty})({high})"), format!(" += {step}")),
        _ => (low.into(), format!("< ({ty})({high})"), "++".to_owned()),
    };
    (
        format!("for ({ty} {name} = {first}; {name} {test}; {name}{next})\n"),
        format!("({name} - {low})"),
    )
}

fn region(random: &mut Rng) -> String {
    let (directive, lists) = pick(random, &DIRECTIVES);
    let mut clauses = Vec::new();
    for list in lists {
        clauses.extend(random.bool().then(|| pick(random, list)));
    }
    let (mut nest, mut at) = counter(random, "i", 120);
    if random.u32(..3) == 0 {
        let (inner, offset) = counter(random, "j", 8);
        (nest, at) = (nest + &inner, format!("{at} * 8 + {offset}"));
        clauses.push("collapse(2)");
    }
    let mut body = format!("u64 x = cells[{at}] + table[({at}) % 64];");
    (0..random.u32(..3)).for_each(|_| body += pick(random, &IDIOMS));
    body += &format!("cells[{at}] += x % 100;");
    if random.u32(..3) == 0 {
        body += "sum += x;";
        clauses.push("reduction(+ : sum)");
    }
    let (cell, clauses) = (pick(random, &CELLS), clauses.join(" "));
    format!(
        "{{ {cell} cells[960] = {{0}}, got[960]; u64 sum = 0, got_sum;\n\
         #pragma omp target {directive} {clauses} map(cells, sum)\n{nest}{{ {body} }}\n\
         memcpy(got, cells, sizeof got), memset(cells, 0, sizeof got), got_sum = sum, sum = 0;\n\
         {nest}{{ {body} }}\nCHECK(!memcmp(got, cells, sizeof got) && got_sum == sum); }}\n"
    )
}
