//! Arithmetic on exact fractions, by fend. A result that is not exact starts with `approx.`.

use std::sync::atomic::{AtomicU32, Ordering};

use alice_sdk::{Failure, Result};

use crate::percentages::adds_a_percentage;

/// Ends most hopeless calculations early, with an explanation. Fuel ends the rest.
const MAX_STEPS: u32 = 1_000_000;
/// The parser recurses, so an expression without limits could overflow the stack.
const MAX_CHARS: usize = 500;
const MAX_BRACKETS: usize = 100;
/// What defines a variable or a function in fend, and so could recurse without end.
const DEFINITIONS: [char; 5] = ['=', ':', ';', '\\', 'λ'];

#[derive(Default)]
struct Steps(AtomicU32);

impl fend_core::Interrupt for Steps {
    fn should_interrupt(&self) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) > MAX_STEPS
    }
}

pub fn evaluate(expression: &str) -> Result<String> {
    // To fend a currency is a unit, and there are no exchange rates here.
    let expression = expression.replace(['$', '€', '£'], "").replace(" x ", " * ");
    solve(expression.trim().trim_end_matches(['=', '?', ' ']))
}

fn refusal(problem: &str) -> Failure {
    Failure::invalid(format!("Cannot calculate that: {problem}. Write it like (2 + 3.5) * 4^2."))
}

fn solve(expression: &str) -> Result<String> {
    if expression.chars().count() > MAX_CHARS || expression.matches('(').count() > MAX_BRACKETS {
        return Err(refusal("it is too long, so take it in parts"));
    }
    if expression.contains(DEFINITIONS) {
        return Err(refusal("equations and variables are not supported"));
    }
    if adds_a_percentage(expression) {
        return Err(refusal("say what the percentage is of, as in 200 + 10% of 200"));
    }
    let Some(result) = run(expression)? else {
        // Compound interest, for one, is exact only with thousands of decimal places.
        return run(&format!("({expression}) to 10 dp"))?.ok_or_else(|| refusal("the numbers are too large"));
    };
    // fend keeps `%` as a unit, so that 64 * 15% is 960%.
    if result.ends_with('%')
        && expression.contains(['*', '×'])
        && !expression.contains(" to ")
        && !expression.contains(" as ")
    {
        return solve(&format!("({expression}) to unitless"));
    }
    // Ten decimal places would show a small number as 0.
    let small = result.strip_prefix("approx. ").is_some_and(|number| {
        let number = number.trim_start_matches('-');
        number.starts_with("0.000") || number.split(' ').next() == Some("0")
    });
    if small && !expression.ends_with("dp") && !expression.ends_with("sf") {
        return Ok(run(&format!("({expression}) to 10 sf"))?.unwrap_or(result));
    }
    Ok(result)
}

/// `None` means that it took too many steps.
fn run(expression: &str) -> Result<Option<String>> {
    let steps = Steps::default();
    match fend_core::evaluate_with_interrupt(expression, &mut fend_core::Context::new(), &steps) {
        Ok(result) if result.get_main_result().is_empty() => Err(refusal("there is nothing to calculate")),
        Ok(result) => Ok(Some(result.get_main_result().into())),
        Err(_) if steps.0.into_inner() > MAX_STEPS => Ok(None),
        Err(problem) => Err(refusal(&problem)),
    }
}

#[cfg(test)]
mod tests {
    use super::evaluate;

    #[test]
    fn integers_and_decimals_are_exact() {
        for (expression, expected) in [
            ("0.1 + 0.2", "0.3"),
            ("2^100", "1267650600228229401496703205376"),
            ("9007199254740993 + 2", "9007199254740995"),
            ("123456789.123456789 * 1000.001", "123456912580.245912456789"),
            ("1/3 * 3 =", "1"),
            ("-2^2", "-4"),
            ("2 ** 10", "1024"),
            ("17 % 5", "2"),
            ("15% of 80", "12"),
            ("64 * 15%", "9.6"),
            ("200 + 10% of 200", "220"),
            ("100 * (1 + 10%)", "110"),
            ("15% + 5%", "20%"),
            ("1/4 * 2 to %", "50%"),
            ("$1,000 x 3", "3000"),
            ("5 miles to km", "8.04672 km"),
        ] {
            assert_eq!(evaluate(expression).unwrap(), expected, "{expression}");
        }
        assert_eq!(evaluate("2^5000").unwrap().len(), 1506);
    }

    #[test]
    fn a_rounded_result_says_so_and_keeps_its_digits() {
        assert_eq!(evaluate("2/3").unwrap(), "approx. 0.6666666667");
        assert_eq!(evaluate("1000 * (1 + 0.05/12)^360").unwrap(), "approx. 4467.7443140061");
        assert_eq!(evaluate("1/3e12").unwrap(), "approx. 0.0000000000003333333333");
    }

    #[test]
    fn bad_input_is_explained() {
        for (expression, cause) in [
            ("1/0", "division by zero"),
            ("", "nothing to calculate"),
            ("2 + apples", "apples"),
            ("200 - 10%", "what the percentage is of"),
            ("f = x: f x; f 1", "not supported"),
            (&"-".repeat(2000), "too long"),
            (&"(".repeat(500), "too long"),
        ] {
            let message = evaluate(expression).unwrap_err().message;
            assert!(message.contains(cause), "{expression}: {message}");
        }
    }
}
