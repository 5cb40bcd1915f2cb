//! One column of a row group, from its stored values to cells.

use crate::number::MAX_MAGNITUDE;
use crate::source::batch::INEXACT_FROM;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type, Int96,
    Int96Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::allowance::{Allowance, over_limit};
use super::decimal;
use super::pages::Pages;
use super::schema::Origin;
use crate::duration::{self, DAY_NANOSECONDS};
use crate::source::batch::Cells;
use crate::source::file::OpenFile;
use crate::source::{MAX_ROW_BYTES, moments};
use crate::{Rules, single};

/// Texts may share their bytes in a page, and take far more once they are read. So few are read at a time.
const TEXTS_AT_ONCE: usize = 16;
const MAX_BATCH_BYTES: usize = 128 << 20;
/// The Julian day of the first of January 1970.
const JULIAN_EPOCH: i64 = 2_440_588;

/// What stored whole numbers or bytes stand for.
#[derive(Clone, Copy)]
enum Annotation {
    Plain,
    Text,
    Unsigned,
    Decimal {
        places: usize,
        rules: Rules,
    },
    /// Steps of so many nanoseconds, since 1970, since midnight, or in all.
    Instant(i128),
    TimeOfDay(i128),
    Duration(i128),
    /// Months, days and milliseconds.
    Interval,
    Uuid,
    Float16,
}

impl Annotation {
    fn of(column: &ColumnDescriptor, rules: Rules) -> Result<Self> {
        // Some writers store a duration as a time, which may then pass 24 hours.
        let time = |step| if rules.takes_cells_as_stored() { Self::TimeOfDay(step) } else { Self::Duration(step) };
        let step = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        // Old writers give only the second annotation, and the library derives it from the first where it can.
        Ok(match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(stamp)), _) => Self::Instant(step(&stamp.unit)),
            (Some(LogicalType::Time(of_day)), _) => time(step(&of_day.unit)),
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::Float16,
            (_, ConvertedType::DECIMAL) => Self::Decimal { places: column.type_scale().try_into()?, rules },
            (_, ConvertedType::INTERVAL) => Self::Interval,
            (_, ConvertedType::DATE) => Self::Instant(DAY_NANOSECONDS),
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Instant(step(&TimeUnit::MILLIS)),
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Instant(step(&TimeUnit::MICROS)),
            (_, ConvertedType::TIME_MILLIS) => time(step(&TimeUnit::MILLIS)),
            (_, ConvertedType::TIME_MICROS) => time(step(&TimeUnit::MICROS)),
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            _ => Self::Plain,
        })
    }

    /// `unsigned` has the same bits as `whole`, at their stored width.
    #[inline]
    fn push_whole(self, whole: i64, unsigned: u64, cells: &mut Cells) -> Result<()> {
        match self {
            Self::Unsigned => match unsigned.try_into() {
                Ok(whole) => cells.push_whole(whole),
                Err(_) => cells.push_written_number(&unsigned.to_string()),
            },
            Self::Decimal { .. } => self.push_bytes(&whole.to_be_bytes(), cells)?,
            // In nanoseconds, the largest count is still a date.
            Self::Instant(_) if whole.unsigned_abs() >= i64::MAX as u64 => {
                cells.push_str(moments::infinite(whole.into()))
            }
            Self::Duration(step) => cells.push_text(duration::text(i128::from(whole) * step)),
            Self::Instant(step) => cells.push_text(moments::instant(i128::from(whole) * step)),
            Self::TimeOfDay(step) => cells.push_text(moments::time_of_day(i128::from(whole) * step)),
            Self::Plain | Self::Text | Self::Uuid | Self::Float16 | Self::Interval => cells.push_whole(whole),
        }
        Ok(())
    }

    fn push_bytes(self, bytes: &[u8], cells: &mut Cells) -> Result<()> {
        if bytes.len() > MAX_ROW_BYTES || cells.text_bytes() > MAX_BATCH_BYTES {
            return Err(over_limit(
                "its text is over the limit of 16 MiB in a cell, or 128 MiB in 4,096 rows. List it under `ignore`",
            ));
        }
        match (self, bytes) {
            (Self::Decimal { places, rules }, _) => cells.push_written_number(&decimal::written(bytes, places, rules)?),
            (Self::Interval, _) if let ([months, days, milliseconds], []) = bytes.as_chunks() => {
                let [months, days, milliseconds] =
                    [months, days, milliseconds].map(|part| i128::from(u32::from_le_bytes(*part)));
                cells.push_text(duration::text((30 * months + days) * DAY_NANOSECONDS + milliseconds * 1_000_000));
            }
            (Self::Float16, &[low, high]) => cells.push_number(half::f16::from_le_bytes([low, high]).to_f64()),
            (Self::Uuid, _) if bytes.len() == 16 => {
                cells.push_text([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-"));
            }
            _ => match str::from_utf8(bytes) {
                // Old writers do not mark their text as such.
                Ok(text)
                    if matches!(self, Self::Text) || !text.contains(|c: char| c.is_control() && !c.is_whitespace()) =>
                {
                    cells.push_str(text)
                }
                _ => cells.push_text(format_args!("0x{}", hex::encode(bytes))),
            },
        }
        Ok(())
    }
}

/// The timestamps of Impala and Spark: nanoseconds of the day, then the Julian day.
fn nanoseconds(stamp: &Int96) -> i128 {
    let [low, high, day] = [0, 1, 2].map(|word| stamp.data()[word]);
    let of_day = (u64::from(high) << 32 | u64::from(low)) as i64;
    let exact = i128::from(i64::from(day as i32) - JULIAN_EPOCH) * DAY_NANOSECONDS + i128::from(of_day);
    // Spark counts microseconds in 64 bits, which wrap in the far future, and wrap back when it reads them.
    i128::from(exact.div_euclid(1000) as i64) * 1000 + exact.rem_euclid(1000)
}

/// Adds a column's next rows to its cells.
pub(super) type Decoder = Box<dyn FnMut(usize, &mut Cells) -> Result<()> + Send>;

/// `rows_before` are in earlier row groups.
pub(super) fn decoder(
    origin: Origin,
    file: &Arc<OpenFile>,
    group: &RowGroupMetaData,
    rows_before: u64,
    allowance: &Arc<Allowance>,
    rules: Rules,
) -> Result<Decoder> {
    Ok(match origin {
        Origin::Leaf { leaf, step } => {
            let chunk = group.column(leaf);
            let pages = Pages::new(file, chunk, allowance)?;
            let annotation = match (Annotation::of(chunk.column_descr(), rules)?, step) {
                (Annotation::Plain, Some(step)) => Annotation::Duration(step),
                (annotation, _) => annotation,
            };
            Stored { column: chunk.column_descr_ptr(), pages, allowance: allowance.clone() }.reader(annotation)
        }
        Origin::Range { start, step } => {
            let mut index = (rows_before as i64..).map(move |row| start.wrapping_add(row.wrapping_mul(step)));
            Box::new(move |rows, cells| {
                index.by_ref().take(rows).for_each(|whole| cells.push_whole(whole));
                Ok(())
            })
        }
        Origin::LeftOut => Box::new(|rows, cells| {
            (0..rows).for_each(|_| cells.push_blank());
            Ok(())
        }),
    })
}

struct Stored {
    column: ColumnDescPtr,
    pages: Pages,
    allowance: Arc<Allowance>,
}

impl Stored {
    fn reader(self, annotation: Annotation) -> Decoder {
        let is_plain = matches!(annotation, Annotation::Plain);
        match self.column.physical_type() {
            Type::BOOLEAN => self.simply::<BoolType>(|value, cells| cells.push_text(value)),
            Type::FLOAT => self.simply::<FloatType>(|&value, cells| cells.push_number(single::shortest(value))),
            Type::DOUBLE => self.in_bulk::<DoubleType>(
                |values, cells| cells.extend_below(MAX_MAGNITUDE, values.iter().copied()),
                usize::MAX,
                |&value, cells| {
                    cells.push_number(value);
                    Ok(())
                },
            ),
            Type::INT96 => {
                self.simply::<Int96Type>(|value, cells| cells.push_text(moments::instant(nanoseconds(value))))
            }
            Type::INT32 => self.in_bulk::<Int32Type>(
                move |values, cells| is_plain && cells.extend_below(INEXACT_FROM, values.iter().map(|&it| it.into())),
                usize::MAX,
                move |&value, cells| annotation.push_whole(value.into(), value.cast_unsigned().into(), cells),
            ),
            Type::INT64 => self.in_bulk::<Int64Type>(
                move |values, cells| is_plain && cells.extend_below(INEXACT_FROM, values.iter().map(|&it| it as f64)),
                usize::MAX,
                move |&value, cells| annotation.push_whole(value, value.cast_unsigned(), cells),
            ),
            Type::BYTE_ARRAY => self
                .with::<ByteArrayType>(TEXTS_AT_ONCE, move |value, cells| annotation.push_bytes(value.data(), cells)),
            Type::FIXED_LEN_BYTE_ARRAY => self.with::<FixedLenByteArrayType>(TEXTS_AT_ONCE, move |value, cells| {
                annotation.push_bytes(value.data(), cells)
            }),
        }
    }

    fn simply<T: DataType>(self, push: impl Fn(&T::T, &mut Cells) + Send + 'static) -> Decoder {
        self.with::<T>(usize::MAX, move |value, cells| {
            push(value, cells);
            Ok(())
        })
    }

    fn with<T: DataType>(
        self,
        at_once: usize,
        push: impl Fn(&T::T, &mut Cells) -> Result<()> + Send + 'static,
    ) -> Decoder {
        self.in_bulk::<T>(|_, _| false, at_once, push)
    }

    /// Values go one by one to `push` only if `extend` has not taken them all.
    fn in_bulk<T: DataType>(
        self,
        extend: impl Fn(&[T::T], &mut Cells) -> bool + Send + 'static,
        at_once: usize,
        push: impl Fn(&T::T, &mut Cells) -> Result<()> + Send + 'static,
    ) -> Decoder {
        let mut reader = ColumnReaderImpl::<T>::new(self.column, Box::new(self.pages));
        // A level of 0 marks a null. A column that cannot have nulls has no levels.
        let (mut values, mut levels) = (Vec::new(), Vec::new());
        let too_few = || ParquetError::EOF("it has fewer values than rows".into());
        Box::new(move |rows, cells| {
            for first in (0..rows).step_by(at_once) {
                let (count, text_before) = (at_once.min(rows - first), cells.text_bytes());
                values.clear();
                levels.clear();
                if reader.read_records(count, Some(&mut levels), None, &mut values)?.0 != count {
                    return Err(too_few());
                }
                let present =
                    if levels.is_empty() { count } else { levels.iter().filter(|&&level| level != 0).count() };
                if values.len() == present && extend(&values, cells) {
                    if present < count {
                        cells.spread(present, &levels);
                    }
                    continue;
                }
                let mut values = values.iter();
                for row in 0..count {
                    match levels.get(row) {
                        Some(0) => cells.push_blank(),
                        _ => push(values.next().ok_or_else(too_few)?, cells)?,
                    }
                }
                self.allowance.spend((cells.text_bytes() - text_before) as u64)?;
            }
            Ok(())
        })
    }
}
