//! Decimal numbers, with the rules of POSIX for how many digits a result keeps.

use std::cmp::Ordering;

use anyhow::{Context, Result, ensure};
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};

pub const MAX_DIGITS: u32 = 1_000_000;

/// `units` divided by ten to the power of `scale`.
#[derive(Clone, Default)]
pub struct Number {
    units: BigInt,
    pub scale: u32,
}

fn power_of_ten(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

impl Number {
    pub fn whole(number: impl Into<BigInt>) -> Self {
        Self { units: number.into(), scale: 0 }
    }

    /// A digit alone has its own value in any base. Among others, one that is too large counts as the largest.
    pub fn parse(text: &str, base: u32) -> Self {
        let largest = if text.len() == 1 { 35 } else { base - 1 };
        let digits = text.chars().filter_map(|digit| digit.to_digit(36));
        let units = digits.fold(BigInt::zero(), |units, digit| units * base + digit.min(largest));
        let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u32);
        Self { units: units * power_of_ten(scale) / BigInt::from(base).pow(scale), scale }
    }

    pub fn is_zero(&self) -> bool {
        self.units.is_zero()
    }

    pub fn to_integer(&self) -> Option<i64> {
        self.units_at(0).to_i64()
    }

    /// Digits beyond the scale are cut off.
    fn units_at(&self, scale: u32) -> BigInt {
        match scale.cmp(&self.scale) {
            Ordering::Equal => self.units.clone(),
            Ordering::Greater => &self.units * power_of_ten(scale - self.scale),
            Ordering::Less => &self.units / power_of_ten(self.scale - scale),
        }
    }

    fn rescaled(&self, scale: u32) -> Self {
        Self { units: self.units_at(scale), scale }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        self.units_at(scale).cmp(&other.units_at(scale))
    }

    pub fn negated(&self) -> Self {
        Self { units: -&self.units, scale: self.scale }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { units: self.units_at(scale) + other.units_at(scale), scale }
    }

    pub fn times(&self, other: &Self, scale: u32) -> Self {
        let exact = Self { units: &self.units * &other.units, scale: self.scale + other.scale };
        exact.rescaled(exact.scale.min(scale.max(self.scale).max(other.scale)))
    }

    pub fn divided(&self, other: &Self, scale: u32) -> Result<Self> {
        ensure!(!other.is_zero(), "Divide by zero");
        Ok(Self { units: self.units_at(scale + other.scale) / &other.units, scale })
    }

    pub fn remainder(&self, other: &Self, scale: u32) -> Result<Self> {
        Ok(self.plus(&self.divided(other, scale)?.times(other, scale + other.scale).negated()))
    }

    pub fn raised(&self, exponent: &Self, scale: u32) -> Result<Self> {
        if exponent.scale > 0 {
            cli::warn("warning: non-zero scale in exponent");
        }
        // A decimal digit takes more than three bits.
        let digits = (self.units.bits().saturating_sub(1) / 3).max(self.scale.into()).max(1);
        let exponent =
            exponent.to_integer().filter(|power| power.unsigned_abs() <= u64::from(MAX_DIGITS) / digits);
        let exponent = exponent.with_context(|| format!("a power may have at most {MAX_DIGITS} digits"))?;
        let count = exponent.unsigned_abs() as u32;
        let exact = Self { units: self.units.pow(count), scale: self.scale * count };
        if exponent < 0 {
            return Self::whole(1).divided(&exact, scale);
        }
        Ok(exact.rescaled(exact.scale.min(scale.max(self.scale))))
    }

    pub fn square_root(&self, scale: u32) -> Result<Self> {
        ensure!(!self.units.is_negative(), "Square root of a negative number");
        if self.is_zero() || self.compare(&Self::whole(1)).is_eq() {
            return Ok(self.rescaled(0));
        }
        let scale = scale.max(self.scale);
        Ok(Self { units: self.units_at(2 * scale).sqrt(), scale })
    }

    pub fn length(&self) -> usize {
        self.units.magnitude().to_string().len().max(self.scale as usize)
    }

    pub fn format(&self, base: u32) -> String {
        if self.is_zero() {
            return "0".to_owned();
        }
        let one = power_of_ten(self.scale);
        let (whole, fraction) = (self.units.abs() / &one, self.units.abs() % &one);
        let mut text = String::from(if self.units.is_negative() { "-" } else { "" });
        text += &digits(whole, base, 0);
        if self.scale > 0 {
            // It takes as many digits as tell all fractions of this scale apart.
            let (mut count, mut range) = (0, BigInt::from(1));
            while range < one {
                (count, range) = (count + 1, range * base);
            }
            text.push('.');
            text += digits(fraction * range / one, base, count).trim_start();
        }
        text
    }
}

/// Above base 16 each digit is a decimal number after a space.
fn digits(mut number: BigInt, base: u32, least: usize) -> String {
    if base <= 16 {
        let digits = number.to_str_radix(base).to_uppercase();
        let digits = digits.trim_start_matches('0');
        return "0".repeat(least.saturating_sub(digits.len())) + digits;
    }
    let (mut digits, width) = (Vec::new(), (base - 1).to_string().len());
    while !number.is_zero() || digits.len() < least {
        digits.push(format!(" {:0>width$}", (&number % base).to_string()));
        number /= base;
    }
    digits.into_iter().rev().collect()
}
