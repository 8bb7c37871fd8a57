/* A classifier exported by metacost_nb. It needs no heap, recursion or library.
 *
 * x holds one value for each feature, in the order of model_feature_name.
 * A category is given as its code, and any other value, such as -1, counts as missing.
 * x[0] is "sepallength" multiplied by 10.
 * x[1] is "sepalwidth" multiplied by 10.
 * x[2] is "petallength" multiplied by 10.
 * x[3] is "petalwidth" multiplied by 10.
 */
#ifndef model_DECLARED
#define model_DECLARED
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
enum { model_n_features = 4, model_n_classes = 3 };
/* The position of the predicted class. */
int model_predict(const int16_t *x);
/* The printed number of the deciding rule, or 0 for the default. */
int model_rule(const int16_t *x);
/* The probability of the class at a position, or -1 if there is no such class. */
int model_probability_per_10000(const int16_t *x, int position);
/* How many test rows get another class than in Python: 0 is a pass. */
int model_self_test(void);
/* Names, in UTF-8; a null pointer for a position that does not exist. */
const char *model_class_name(int position);
const char *model_feature_name(int position);
/* The code of a feature's category, or -1 if training did not see it. */
int32_t model_category_code(int feature, const char *text);
#ifdef __cplusplus
}
#endif
#endif

/* An AVR would copy constants to RAM, unless they are marked and read as flash. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define model_FLASH PROGMEM
#define model_READ(to, from) (sizeof to == 1 ? (void)(to = pgm_read_byte(&from)) \
    : sizeof to == 2 ? (void)(to = pgm_read_word(&from)) : (void)memcpy_P(&to, &from, sizeof to))
#else
#define model_FLASH
#define model_READ(to, from) (to = from)
#endif

static inline int model_decide(const int16_t *x)
{
    (void)x;
    if (x[3] <= 5) return 0;
    if (x[2] > 47) return 2;
    if (x[3] <= 5) return 2;
    if (x[2] <= 47) return 1;
    return 2;
}

int model_predict(const int16_t *x)
{
    (void)x;
    return model_decide(x);
}

static inline int model_decide2(const int16_t *x)
{
    (void)x;
    if (x[3] <= 5) return 1;
    if (x[2] > 47) return 2;
    if (x[3] <= 5) return 0;
    if (x[2] <= 47) return 3;
    return 0;
}

int model_rule(const int16_t *x)
{
    (void)x;
    return model_decide2(x);
}

static const int16_t model_estimates_[] model_FLASH = {
    3333, 3333, 3333, 10000, 0, 0, 0, 1091, 8909, 217, 9565, 217
};
static inline int model_estimates(int at) { int16_t v; model_READ(v, model_estimates_[at]); return v; }

static int model_estimate(const int16_t *x, int position)
{
    const int at = model_decide2(x);
    (void)x;
    return at < 0 ? -1 : model_estimates(at * 3 + position);
}

int model_probability_per_10000(const int16_t *x, int position)
{
    (void)x;
    return position >= 0 && position < model_n_classes ? model_estimate(x, position) : -1;
}

static const uint8_t model_test_features_[] model_FLASH = {
    2, 3
};
static inline int model_test_features(int at) { uint8_t v; model_READ(v, model_test_features_[at]); return v; }

static const uint8_t model_test_values_[] model_FLASH = {
    14, 2, 15, 2, 17, 2, 16, 2, 13, 3, 47, 14, 35, 10, 48, 18, 38, 11, 44, 12, 60, 25, 51, 20, 57,
    23, 61, 19, 56, 24
};
static inline int16_t model_test_values(int at) { uint8_t v; model_READ(v, model_test_values_[at]); return v; }

static inline int model_constant(int at) { (void)at; return 0; }

static const uint8_t model_test_classes_[] model_FLASH = {
    0, 0, 0, 0, 0, 1, 1, 2, 1, 1, 2, 2, 2, 2, 2
};
static inline int model_test_classes(int at) { uint8_t v; model_READ(v, model_test_classes_[at]); return v; }

int model_self_test(void)
{
    /* volatile, so that the device does the work and not the compiler */
    volatile int16_t value, zero = 0;
    int16_t x[model_n_features];
    int row, at, failures = 0;
    for (at = 0; at < model_n_features; at++) x[at] = zero;
    for (row = 0; row < 15; row++) {
        for (at = 0; at < 2; at++) {
            value = model_constant(row * 2 + at) ? -32767 - 1 : model_test_values(row * 2 + at);
            x[model_test_features(at)] = value;
        }
        failures += model_predict(x) != model_test_classes(row);
    }
    return failures;
}

static const char model_class_texts[] =
    "Iris-setosa\000"
    "Iris-versicolor\000"
    "Iris-virginica\000";

static const uint8_t model_class_starts_[] model_FLASH = {
    0, 12, 28
};
static inline int model_class_starts(int at) { uint8_t v; model_READ(v, model_class_starts_[at]); return v; }

const char *model_class_name(int position)
{
    return position >= 0 && position < 3 ? model_class_texts + model_class_starts(position) : 0;
}

static const char model_feature_texts[] =
    "sepallength\000"
    "sepalwidth\000"
    "petallength\000"
    "petalwidth\000";

static const uint8_t model_feature_starts_[] model_FLASH = {
    0, 12, 23, 35
};
static inline int model_feature_starts(int at) { uint8_t v; model_READ(v, model_feature_starts_[at]); return v; }

const char *model_feature_name(int position)
{
    return position >= 0 && position < 4 ? model_feature_texts + model_feature_starts(position) : 0;
}

static const char model_category_texts[] model_FLASH = "";

int32_t model_category_code(int feature, const char *text)
{
    int code, at;
    if (feature < 0 || feature >= model_n_features || !text) return -1;
    for (code = 0, at = model_constant(feature); code < model_constant(feature); code++) {
        const char *rest = text;
        char letter;
        do {
            model_READ(letter, model_category_texts[at]);
            if (rest && *rest++ != letter) rest = 0;
            at++;
        } while (letter);
        if (rest) return code;
    }
    return -1;
}
