//! The directive and line at which a hazard is found.

use crate::base::source::Location;
use crate::mapping::Construct;
use hashbrown::HashSet;
use ompzc_report as report;

#[derive(Clone, Default)]
pub struct Site {
    pub line: Option<String>,
    pub construct: Option<report::Construct>,
}

/// The lines that have entered data. An exit at one of them ends a `target data`.
#[derive(Default)]
pub struct Sites(HashSet<String>);

impl Sites {
    pub fn of(&mut self, (location, construct): (Location, Construct)) -> Site {
        let line = location.file_line();
        let construct = match (construct, &line) {
            (Construct::Target, _) => Some(report::Construct::Target),
            (Construct::Update, _) => Some(report::Construct::Update),
            (Construct::ExitData, Some(line)) if self.0.contains(line) => {
                Some(report::Construct::TargetData)
            }
            (Construct::ExitData, Some(_)) => Some(report::Construct::ExitData),
            // Only its end tells the start of a `target data` from a `target enter data`.
            (Construct::EnterData, Some(line)) => {
                self.0.get_or_insert_with(line, String::clone);
                None
            }
            (_, None) => None,
        };
        Site { line, construct }
    }
}
