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

#ifndef model_ENUMS
#define model_ENUMS

/* Positions in x. */
enum {
    MODEL_FEATURE_SEPALLENGTH = 0, /* "sepallength" */
    MODEL_FEATURE_SEPALWIDTH = 1, /* "sepalwidth" */
    MODEL_FEATURE_PETALLENGTH = 2, /* "petallength" */
    MODEL_FEATURE_PETALWIDTH = 3, /* "petalwidth" */
};

/* Results of model_predict. */
enum {
    MODEL_CLASS_IRIS_SETOSA = 0, /* "Iris-setosa" */
    MODEL_CLASS_IRIS_VERSICOLOR = 1, /* "Iris-versicolor" */
    MODEL_CLASS_IRIS_VIRGINICA = 2, /* "Iris-virginica" */
};

#define MODEL_SCALE_SEPALLENGTH 10

#define MODEL_SCALE_SEPALWIDTH 10

#define MODEL_SCALE_PETALLENGTH 10

#define MODEL_SCALE_PETALWIDTH 10

#endif
