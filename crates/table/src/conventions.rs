//! Settles a column's reading: its kind, its decimal mark and its order of dates.

use base::error::{Error, Result};

use super::cell::quoted;
use super::date::DateOrder;
use super::layout::Spelling;
use super::number::Decimal;
use super::reading::Reading;
use super::rules::Rules;
use super::source::Files;
use super::survey::Survey;

/// What settles a column whose own cells do not.
#[derive(Default)]
pub(super) struct Conventions {
    stated: Spelling,
    /// What all the file's other columns agree on.
    shown: Spelling,
    favours_point: bool,
    pub(super) rules: Rules,
}

fn unanimous<T: PartialEq>(mut choices: impl Iterator<Item = T>) -> Option<T> {
    choices.next().filter(|first| choices.all(|other| other == *first))
}

/// The `doubt` says what the cell may do, and which option settles that.
fn ambiguous(files: &Files, name: &str, (line, cell): &(u64, String), doubt: &str) -> Error {
    files.error_at(*line, format!("{} in column {} may {doubt} for this party.", quoted(cell), quoted(name)))
}

impl Conventions {
    pub(super) fn new(stated: Spelling, favours_point: bool, surveys: &[Survey], rules: Rules) -> Self {
        let decimals = surveys.iter().filter(|survey| survey.mostly_numbers()).filter_map(Survey::decimal);
        let orders = surveys.iter().filter(|survey| survey.mostly_dates()).filter_map(Survey::order);
        let shown = Spelling { decimal: unanimous(decimals), dates: unanimous(orders) };
        Self { stated, shown, favours_point, rules }
    }

    /// `known` is a reading from training or from the job. It fixes the kind, but the file may be saved another way.
    pub(super) fn reading(
        &self,
        files: &Files,
        name: &str,
        survey: &Survey,
        known: Option<&Reading>,
    ) -> Result<Reading> {
        match known {
            Some(Reading::Number { decimal, unit, spells_zero }) => {
                self.numbers(files, name, survey, *decimal, (unit, *spells_zero))
            }
            Some(Reading::Duration) => Ok(Reading::Duration),
            Some(Reading::Date { order }) => self.dates(files, name, survey, *order),
            None if survey.mostly_numbers() => self.numbers(files, name, survey, None, ("", false)),
            None if survey.mostly_durations() => Ok(Reading::Duration),
            None if survey.mostly_dates() => self.dates(files, name, survey, None),
            _ => Ok(Reading::Text),
        }
    }

    fn numbers(
        &self,
        files: &Files,
        name: &str,
        survey: &Survey,
        known: Option<Decimal>,
        (unit, spells_zero): (&str, bool),
    ) -> Result<Reading> {
        let plain = (self.favours_point && !survey.commas).then_some(Decimal::Point);
        let mut decimal = self.stated.decimal.or(survey.decimal());
        if let (None, Some(disputed)) = (decimal, &survey.decimals.disputed) {
            let doubt = "have a decimal mark or a thousands separator. Set decimal = \".\" or decimal = \",\"";
            decimal =
                Some(self.shown.decimal.or(known).or(plain).ok_or_else(|| ambiguous(files, name, disputed, doubt))?);
        }
        if !unit.is_empty() {
            return Ok(Reading::Number { decimal, unit: unit.into(), spells_zero });
        }
        let unit = survey.unit().unwrap_or_default().into();
        Ok(Reading::Number { decimal, unit, spells_zero: survey.spells_zero && !self.rules.merges_doubtful_cells() })
    }

    fn dates(&self, files: &Files, name: &str, survey: &Survey, known: Option<DateOrder>) -> Result<Reading> {
        if let Some((line, _)) = survey.orders.disputed
            && survey.order().or(self.shown.dates) != self.stated.dates
        {
            check_date_order(name, self.stated.dates, known).map_err(|problem| files.error_at(line, problem))?;
        }
        let mut order = self.stated.dates.or(survey.order());
        if let (None, Some(disputed)) = (order, &survey.orders.disputed) {
            let doubt = "start with the day or the month. Set dates = \"day-first\" or dates = \"month-first\"";
            let dotted = (!survey.undotted).then_some(DateOrder::DayFirst);
            order = Some(self.shown.dates.or(known).or(dotted).ok_or_else(|| ambiguous(files, name, disputed, doubt))?);
        }
        Ok(Reading::Date { order })
    }
}

/// Where no cell bears the job out, its `dates` may not turn the days of training into months.
pub(super) fn check_date_order(
    column: &str,
    stated: Option<DateOrder>,
    trained: Option<DateOrder>,
) -> std::result::Result<(), String> {
    match stated.zip(trained) {
        Some((stated, trained)) if stated != trained => Err(format!(
            "`dates` is \"{stated}\", but the model read column {} {trained}, and no cell shows that this has changed. \
             Remove `dates` if it has not. If it has, write the dates as 2024-01-31.",
            quoted(column)
        )),
        _ => Ok(()),
    }
}
