// Sorts iris flowers on an Arduino Uno, with the rules in model.c. Run make_model.py to remake them.
//
// Four slide potentiometers on A0 to A3 serve as callipers, each from 0 to 100 mm. The built-in LED
// lights for Iris virginica. Open the serial monitor at 115200 baud to see each decision.
#include "model.h"

// The model was exported with a scale of 10, so it takes its centimetres as whole millimetres.
int16_t millimetres(uint8_t pin) { return map(analogRead(pin), 0, 1023, 0, 100); }

void setup() {
  pinMode(LED_BUILTIN, OUTPUT);
  Serial.begin(115200);
  if (model_self_test() != 0) {
    Serial.println(F("self-test failed"));
    for (;;) {}
  }
  Serial.println(F("self-test passed"));
}

void loop() {
  int16_t x[model_n_features];
  x[MODEL_FEATURE_SEPALLENGTH] = millimetres(A0);
  x[MODEL_FEATURE_SEPALWIDTH] = millimetres(A1);
  x[MODEL_FEATURE_PETALLENGTH] = millimetres(A2);
  x[MODEL_FEATURE_PETALWIDTH] = millimetres(A3);

  const int species = model_predict(x);
  digitalWrite(LED_BUILTIN, species == MODEL_CLASS_IRIS_VIRGINICA);

  Serial.print(model_class_name(species));
  Serial.print(F(" by rule "));
  Serial.print(model_rule(x));
  Serial.print(F(", with probability "));
  Serial.print(model_probability_per_10000(x, species) / 100);
  Serial.println('%');
  delay(500);
}
