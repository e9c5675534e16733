//! Arithmetic on exact fractions, by fend. A result that is not exact starts with `approx.`.

use std::sync::atomic::{AtomicU32, Ordering};

use alice_sdk::{Failure, Result};

/// Ends a calculation such as 9^9^9 with an explanation, rather than by running out of fuel.
const MAX_STEPS: u32 = 300_000;
/// The parser recurses, so an expression without a limit could overflow the stack.
const MAX_CHARS: usize = 2000;
const MAX_BRACKETS: usize = 100;

#[derive(Default)]
struct Steps(AtomicU32);

impl fend_core::Interrupt for Steps {
    fn should_interrupt(&self) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) > MAX_STEPS
    }
}

pub fn evaluate(expression: &str) -> Result<String> {
    let expression = expression.trim().trim_end_matches(['=', '?', ' ']);
    if expression.chars().count() > MAX_CHARS || expression.matches('(').count() > MAX_BRACKETS {
        return Err(Failure::invalid("The expression is too long. Calculate it in parts."));
    }
    let result = run(expression)?;
    // Ten decimal places would show a small number as 0.
    let small = result.strip_prefix("approx. ").is_some_and(|number| {
        let number = number.trim_start_matches('-');
        number.starts_with("0.000") || number.split(' ').next() == Some("0")
    });
    if small && !expression.ends_with("dp") && !expression.ends_with("sf") {
        return run(&format!("({expression}) to 10 sf")).or(Ok(result));
    }
    Ok(result)
}

fn run(expression: &str) -> Result<String> {
    let steps = Steps::default();
    let problem = match fend_core::evaluate_with_interrupt(expression, &mut fend_core::Context::new(), &steps)
    {
        Ok(result) if !result.get_main_result().is_empty() => return Ok(result.get_main_result().into()),
        Ok(_) => "there is nothing to calculate".into(),
        Err(_) if steps.0.load(Ordering::Relaxed) > MAX_STEPS => "the numbers are too large".into(),
        Err(problem) => problem,
    };
    Err(Failure::invalid(format!("Cannot calculate that: {problem}. Write it like (2 + 3.5) * 4^2.")))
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
            ("123456789.123456789 * 1000.001", "123456912580.245912123456789"),
            ("1/3 * 3 =", "1"),
            ("-2^2", "-4"),
            ("2 ** 10", "1024"),
            ("17 % 5", "2"),
            ("15% of 80", "12"),
            ("1,000 * 3", "3000"),
            ("5 miles to km", "8.04672 km"),
        ] {
            assert_eq!(evaluate(expression).unwrap(), expected, "{expression}");
        }
        assert_eq!(evaluate("2^5000").unwrap().len(), 1506);
    }

    #[test]
    fn a_rounded_result_says_so_and_keeps_its_digits() {
        assert_eq!(evaluate("2/3").unwrap(), "approx. 0.6666666667");
        assert_eq!(evaluate("1/3e12").unwrap(), "approx. 0.0000000000003333333333");
    }

    #[test]
    fn bad_input_is_explained() {
        for (expression, cause) in [
            ("1/0", "division by zero"),
            ("", "nothing to calculate"),
            ("2 + apples", "apples"),
            ("9^9^9", "too large"),
            (&"(".repeat(500), "too long"),
        ] {
            let message = evaluate(expression).unwrap_err().message;
            assert!(message.contains(cause), "{expression}: {message}");
        }
    }
}
