import com.sun.management.OperatingSystemMXBean;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.xml.parsers.SAXParserFactory;
import javax.xml.transform.sax.SAXSource;
import javax.xml.transform.stream.StreamSource;
import net.sf.saxon.s9api.Processor;
import net.sf.saxon.s9api.Xslt30Transformer;
import org.xml.sax.InputSource;
import org.xml.sax.XMLReader;

/** Arguments: stylesheet, passes, repeats, inputs. Prints the least CPU nanoseconds of a pass, then the last result. */
public class Saxon {
    public static void main(String[] args) throws Exception {
        Processor processor = new Processor(false);
        var stylesheet = processor.newXsltCompiler().compile(new StreamSource(new File(args[0])));
        int passes = Integer.parseInt(args[1]);
        int repeats = Integer.parseInt(args[2]);
        List<byte[]> inputs = new ArrayList<>();
        for (int i = 3; i < args.length; i++) {
            inputs.add(Files.readAllBytes(Path.of(args[i])));
        }
        SAXParserFactory factory = SAXParserFactory.newInstance();
        factory.setNamespaceAware(true);
        XMLReader parser = factory.newSAXParser().getXMLReader();
        OperatingSystemMXBean system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        ByteArrayOutputStream out = new ByteArrayOutputStream();

        long least = Long.MAX_VALUE;
        for (int pass = 0; pass < passes; pass++) {
            long before = system.getProcessCpuTime();
            for (int repeat = 0; repeat < repeats; repeat++) {
                for (byte[] input : inputs) {
                    out.reset();
                    Xslt30Transformer transformer = stylesheet.load30();
                    SAXSource source = new SAXSource(parser, new InputSource(new ByteArrayInputStream(input)));
                    transformer.applyTemplates(source, processor.newSerializer(out));
                }
            }
            least = Math.min(least, system.getProcessCpuTime() - before);
        }
        System.out.println(least);
        out.writeTo(System.out);
        System.out.flush();
    }
}
