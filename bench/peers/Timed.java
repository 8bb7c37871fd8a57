import java.io.FileReader;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import weka.classifiers.Classifier;
import weka.core.Instances;
import weka.core.Utils;

/** Prints the least CPU seconds of a Weka fit. Arguments: ARFF file, repeats, class, options. */
public class Timed {
    public static void main(String[] args) throws Exception {
        Instances data = new Instances(new FileReader(args[0]));
        data.setClassIndex(data.numAttributes() - 1);
        long least = Long.MAX_VALUE;
        for (int run = 0; run < Integer.parseInt(args[1]); run++) {
            String[] options = Arrays.copyOfRange(args, 3, args.length);
            Classifier model = (Classifier) Utils.forName(Classifier.class, args[2], options);
            long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            model.buildClassifier(data);
            long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            least = Math.min(least, end - start);
        }
        System.out.println(least / 1e9);
    }
}
