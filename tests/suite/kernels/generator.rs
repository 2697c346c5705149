//! Writes random C functions that have no undefined behaviour, over the state in `generated.h`.

use fastrand::Rng;

const FUNCTIONS: usize = 4;
const STATEMENTS: usize = 12;

const INTEGER_TYPES: [&str; 11] = [
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "_Bool",
    "__int128",
    "unsigned __int128",
];
const INTEGER_FIELDS: [&str; 19] = [
    "i8",
    "u8",
    "i16",
    "u16",
    "i32",
    "u32",
    "i64",
    "u64",
    "i128",
    "bits.s3",
    "bits.u7",
    "bits.s13",
    "bits.u40",
    "packed.s21",
    "packed.u33",
    "packed.s45",
    "packed.odd",
    "pair.small",
    "pair.large",
];
const REAL_FIELDS: [&str; 3] = ["f32", "f64", "pair.real"];

struct Generator {
    random: Rng,
    labels: usize,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), labels: 0 };
    let mut text = String::from("#include \"kernels/generated.h\"\n");
    for number in 0..FUNCTIONS {
        let body = generator.block(STATEMENTS, 2);
        text += &format!(
            "static void f{number}(State *s) {{\nState own = *s, *t = &own;\n{body}fold(s, t);\n}}\n"
        );
    }
    let cases: String = (0..FUNCTIONS).map(|n| format!("case {n}: f{n}(s); break;\n")).collect();
    text + &format!("void step(State *s, int n) {{ switch (n % {FUNCTIONS}) {{\n{cases}}} }}\n")
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn block(&mut self, statements: usize, depth: u32) -> String {
        (0..statements).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let (to, from) = (self.pick(&["s", "t"]), self.pick(&["s", "t"]));
        match self.random.u32(..if depth == 0 { 9 } else { 14 }) {
            0..=3 => format!("{} = {};", self.integer_place(2), self.integer(3)),
            4 | 5 => format!("{to}->{} = {};", self.pick(&REAL_FIELDS), self.real(3)),
            6 => {
                format!("{to}->{0} = {from}->{0};", self.pick(&["bits", "packed", "pair", "view"]))
            }
            7 => format!("{to}->pair = mix({from}->pair, {});", self.integer(1)),
            8 => format!(
                "{to}->view.lanes = {from}->view.lanes.wxzy * (unsigned){} + {to}->view.lanes;",
                self.integer(1)
            ),
            _ => self.control(depth - 1),
        }
    }

    fn control(&mut self, depth: u32) -> String {
        let (test, other) = (self.integer(2), self.integer(2));
        let (a, b) = (self.block(2, depth), self.block(2, depth));
        self.labels += 1;
        let label = format!("label{}", self.labels);
        match self.random.u32(..4) {
            0 => format!("if ({test} & 1) {{\n{a}}} else {{\n{b}}}"),
            1 => {
                let leave = self.pick(&["break", "continue"]);
                format!(
                    "for (int i = {test} & 7; i < 9; i++) {{\ns->u64 += i;\n{a}if ({other} & 2) {leave};\n{b}}}"
                )
            }
            2 => format!(
                "switch ({test} & 7) {{\ncase 0: case 5:\n{a}case 2:\n{b}break;\ndefault: t->u32++;\n}}"
            ),
            // A loop with two entries.
            _ => format!(
                "{{ int i = 0; if ({test} & 4) goto {label};\ndo {{\n{a}{label}:\n{b}}} while (++i < 3); }}"
            ),
        }
    }

    fn integer_place(&mut self, depth: u32) -> String {
        let state = self.pick(&["s", "t"]);
        match self.random.u32(..if depth == 0 { 1 } else { 6 }) {
            4 => format!("{state}->view.bytes[{} & 15]", self.integer(depth - 1)),
            5 => format!("{state}->view.halves[{} & 7]", self.integer(depth - 1)),
            _ => format!("{state}->{}", self.pick(&INTEGER_FIELDS)),
        }
    }

    fn integer(&mut self, depth: u32) -> String {
        if depth == 0 || self.random.u32(..8) == 0 {
            return match self.random.u32(..5) {
                0 => format!("({})", self.random.i64(..) >> self.random.u32(1..64)),
                _ => self.integer_place(depth),
            };
        }
        let (a, b) = (self.integer(depth - 1), self.integer(depth - 1));
        let unsigned =
            self.pick(&["unsigned", "unsigned long", "unsigned long", "unsigned __int128"]);
        let ty = self.pick(&INTEGER_TYPES);
        let comparison = self.pick(&["<", "<=", "==", "!=", ">", ">="]);
        match self.random.u32(..13) {
            0..=2 => format!(
                "({ty})(({unsigned}){a} {} ({unsigned}){b})",
                self.pick(&["+", "-", "*", "&", "|", "^"])
            ),
            3 => format!("((short){a} {} (short){b})", self.pick(&["+", "-", "*"])),
            4 => format!("((long)(int){a} {} (int){b})", self.pick(&["+", "-", "*"])),
            // The divisor is odd, and is not -1.
            5 => format!("(({ty}){a} {} (({ty}){b} & ~2 | 1))", self.pick(&["/", "%"])),
            6 => format!("(({unsigned}){a} << ({b} & (8 * sizeof({unsigned}) - 1)))"),
            7 => format!("(({ty}){a} >> ({b} & (8 * sizeof({ty}) - 1)))"),
            8 => format!("(({ty}){a} {comparison} ({ty}){b} ? {a} : {})", self.integer(0)),
            9 => format!("({} {comparison} {})", self.real(depth - 1), self.real(depth - 1)),
            10 => format!("to_integer({})", self.real(depth - 1)),
            11 => format!(
                "WRAPS({}, {}, {a}, {b})",
                self.pick(&["add", "sub", "mul"]),
                self.pick(&INTEGER_TYPES[..8])
            ),
            _ => {
                format!("{}({a}, {b})", self.pick(&["rotate", "count_bits", "reverse", "saturate"]))
            }
        }
    }

    fn real(&mut self, depth: u32) -> String {
        if depth == 0 {
            return format!("{}->{}", self.pick(&["s", "t"]), self.pick(&REAL_FIELDS));
        }
        let (a, b, ty) =
            (self.real(depth - 1), self.real(depth - 1), self.pick(&["float", "double"]));
        match self.random.u32(..7) {
            0..=2 => format!("(({ty}){a} {} ({ty}){b})", self.pick(&["+", "-", "*", "/"])),
            3 => format!("({ty})({}){}", self.pick(&INTEGER_TYPES[..9]), self.integer(depth - 1)),
            4 => format!("{}({a})", self.pick(&["-", "fabs", "floor", "sqrt", "rintf", "truncf"])),
            5 => format!("(!({a} < {b}) ? {a} : {:?})", self.random.f64() * 100.0),
            _ => a,
        }
    }
}
