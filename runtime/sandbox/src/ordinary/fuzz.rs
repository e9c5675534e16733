//! Fuzzes the reader of an ordinary component's arguments.

use wasmtime::Engine;
use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use super::values::{arguments, least_size, to_json};
use crate::fuzzer::fuzz;

const COMPONENT: &str = r#"(component
    (type $s (variant (case "dot") (case "line" f32)))
    (import "shape" (type $shape (eq $s)))
    (type $m (flags "a" "b"))
    (import "marks" (type $marks (eq $m)))
    (type $r (record (field "shapes" (list $shape)) (field "marks" $marks) (field "pair" (tuple s8 u64 char))))
    (import "drawing" (type $drawing (eq $r)))
    (import "f" (func
        (param "drawing" $drawing)
        (param "maybe" (option (option string)))
        (param "outcome" (result f64 (error bool))))))"#;

#[test]
fn an_argument_comes_back_the_same_from_its_json() {
    let engine = Engine::default();
    let component = Component::new(&engine, wat::parse_str(COMPONENT).unwrap()).unwrap().component_type();
    let (_, import) = component.imports(&engine).find(|(name, _)| *name == "f").unwrap();
    let ComponentItem::ComponentFunc(function) = import.ty else { panic!("it is a function") };
    let parameters: Vec<_> = function.params().map(|(name, ty)| (name.to_owned(), ty)).collect();
    let example = r#"{"drawing": {"shapes": [{"tag": "dot"}, {"tag": "line", "val": 0.1}], "marks": ["b"],
        "pair": [-128, 2.0, "é"]}, "maybe": {"some": null}, "outcome": {"ok": 1}}"#;
    fuzz(1500, &[example], &["err", "some", "line", "a", "e38", "e-46", "128", "9007199254740993"], |text| {
        let Ok(given) = serde_json::from_str(text) else { return false };
        let Ok(values) = arguments(&parameters, &given) else { return false };
        for ((name, ty), value) in parameters.iter().zip(values) {
            let json = to_json(value.clone());
            assert!(least_size(&value) <= json.to_string().len() as u64, "{json}");
            let again = arguments(&[(name.clone(), ty.clone())], &serde_json::json!({ name: json }));
            assert_eq!(again.ok(), Some(vec![value]));
        }
        true
    });
}
